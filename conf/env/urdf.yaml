# Your own robot: rl-lab env=urdf env.urdf=PATH. A null is worked out from the file.
defaults:
  - engine: bullet
  - terrain: flat
  - sensors: [proprio]
  - sensors@privileged: []
  - task: auto
  - randomisers: []
  - _self_
  - action: position

_target_: rl_lab.envs.robots.RobotVectorEnv
urdf: null
hand: {link: null, point: null, direction: null, gripper: null, over_table: false}
max_episode_steps: 200  # 10 s
observation: dict
action:
  repeat: 10  # 20 Hz
  scale: 1.0
  low_pass: 4.0  # Unfiltered, policies learn to vibrate along instead of stepping.
physics: {time_step: 0.005, iterations: 120, gravity: 9.81, friction: 1.0}
robot:
  _target_: rl_lab.robots.robot.Robot
  joints: null
  other_joints: null
  limits: null
  pose: null
  travel: null
  max_speed: null
  wheels: null
  rpy: null
  fixed_base: null
  base_frame: null
  height: null
  size: null
  feet: null
  supports: null
  self_collision: false
  inertia_from_file: true
  armature: null
  motor:
    _target_: rl_lab.robots.motors.PdMotor
    kp: null
    kd: null
    gains: file
    max_torque: null
    no_load_speed: null
    stall_torque: null
