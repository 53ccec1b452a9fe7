# The Ghost Robotics Minitaur: eight direct-drive motors on four five-bar legs.
defaults:
  - engine: bullet
  - terrain: flat
  - sensors: [proprio]
  - sensors@privileged: []
  - task: run
  - randomisers: [mass, friction]
  - _self_
  - action: position

_target_: rl_lab.envs.robots.RobotVectorEnv
max_episode_steps: 500  # 10 s
observation: dict
action:
  repeat: 10  # 50 Hz
  scale: 1.0
  low_pass: 5.0  # Unfiltered, policies learn to vibrate along instead of stepping.
physics: {time_step: 0.002, iterations: 30, gravity: 9.81, friction: 1.0}
robot:
  _target_: rl_lab.robots.minitaur.Minitaur
  model: quadruped/minitaur.urdf
  travel: 0.7853981633974483  # For a swing or an extension of 1.
  max_speed: 30.0
  self_collision: false
  armature: null
  motor:
    _target_: rl_lab.robots.motors.DcMotor
    kp: 1.0
    kd: 0.02
    voltage: 16.0
    damping: 0.0
    overheat: true
