# Your own robot or scene, on MuJoCo: rl-lab env=mjcf env.mjcf=PATH. A null takes the file's value, or else a guess.
defaults:
  - urdf
  - _self_
  - override engine: mujoco

mjcf: null
max_episode_steps: 200  # 10 s
action:
  repeat: ${rl_lab.steps_in:0.05}  # 20 Hz
physics:
  time_step: ${rl_lab.from_mjcf:time_step,0.002}
  iterations: ${rl_lab.from_mjcf:iterations,100}
  gravity: ${rl_lab.from_mjcf:gravity,9.81}
  friction: 1.0  # A factor on the file's.
robot:
  _target_: rl_lab.robots.mjcf.MjcfRobot
  keyframe: null
  self_collision: true  # Where the file has it.
