# The Unitree A1: twelve PD-controlled joints around a standing pose.
defaults:
  - engine: bullet
  - terrain: flat
  - sensors: [proprio]
  - sensors@privileged: []
  - task: walk
  - randomisers: [mass, friction]
  - _self_
  - action: position

_target_: rl_lab.envs.robots.RobotVectorEnv
max_episode_steps: 400  # 20 s
observation: dict
action:
  repeat: 10  # 20 Hz
  scale: 1.0
  low_pass: 4.0  # Unfiltered, policies learn to vibrate along instead of stepping.
physics: {time_step: 0.005, iterations: 30, gravity: 9.81, friction: 1.0}
robot:
  _target_: rl_lab.robots.robot.Robot
  model: a1/a1.urdf
  pose: {"*_hip_joint": 0.0, "*_upper_joint": 0.9, "*_lower_joint": -1.8}
  travel: {"*_hip_joint": 0.2, "*_upper_joint": 0.4, "*_lower_joint": 0.4}  # Smith et al., arXiv:2208.07860
  max_speed: 10.0
  feet: ["*_toe"]
  self_collision: false
  armature: null
  motor:
    _target_: rl_lab.robots.motors.PdMotor
    kp: 60.0
    kd: 2.0
    max_torque: 33.5
