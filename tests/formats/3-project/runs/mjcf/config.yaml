# rl-lab format 3
name: mjcf-ppo
seed: 0
steps: 60
device: auto
threads: 1
compile: false
precision: float32
log_every: 20
init: null
teacher: null
eval:
  every: 204800
  episodes: 1
  video_seconds: 0
checkpoint:
  every: auto
data:
  path: null
  share: null
  updates: null
env:
  name: mjcf
  num_envs: 2
  workers: 0
  repeat: null
  max_episode_steps: 17
  wrappers: {}
  action:
    dtype: null
    bounds: null
    repeat: 10
    scale: 1.5
    low_pass: null
    mode: position
  real: false
  safety:
    range: 0.8
    change: 0.1
    rest: null
    timeout: 2.0
    reset_timeout: 30.0
    close_timeout: 10.0
    late: 0.01
  engine:
    _target_: rl_lab.physics.mujoco.MujocoEngine
  sensors:
    motor_angle:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.MotorAngle
    motor_velocity:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.MotorVelocity
    imu:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.Imu
      channels:
      - roll_rate
      - pitch_rate
      - yaw_rate
    projected_gravity:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.ProjectedGravity
    base_velocity:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.BaseVelocity
    last_action:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.LastAction
    command:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.Command
    clock:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.Clock
  task:
    _target_: rl_lab.robots.tasks.FollowVelocity
    forward:
    - -1.0
    - 1.0
    sideways:
    - -0.5
    - 0.5
    yaw_rate:
    - -1.0
    - 1.0
    every: 5.0
    standing: 0.1
    gait_frequency: null
    gait_phases: null
    gait_duty: null
    rewards:
      alive:
        _target_: rl_lab.robots.terms.Alive
        weight: 30.0
      velocity:
        _target_: rl_lab.robots.terms.TrackVelocity
        weight: 80.0
        width: 0.45
      yaw_rate:
        _target_: rl_lab.robots.terms.TrackYawRate
        weight: 40.0
        width: 0.5
      swing_height:
        _target_: rl_lab.robots.gait.SwingHeight
        weight: -100.0
        height: 0.13
      gait_clock:
        _target_: rl_lab.robots.gait.GaitClock
        weight: 20.0
      tilt:
        _target_: rl_lab.robots.terms.Tilt
        weight: -400.0
      base_height:
        _target_: rl_lab.robots.gait.BaseHeight
        weight: -400.0
        share: 1.0
      pose:
        _target_: rl_lab.robots.gait.Pose
        weight: -40.0
      motion_at_rest:
        _target_: rl_lab.robots.gait.MotionAtRest
        weight: -60.0
      action_at_rest:
        _target_: rl_lab.robots.gait.ActionAtRest
        weight: -100.0
      action_change:
        _target_: rl_lab.robots.terms.ActionChange
        weight: -25.0
      body_contacts:
        _target_: rl_lab.robots.terms.BodyContacts
        weight: -2.0
    endings:
      tilted:
        _target_: rl_lab.robots.terms.Tilted
        weight: -40.0
        angle: 1.0
      trunk:
        _target_: rl_lab.robots.gait.TrunkContact
        weight: -40.0
  randomisers:
    mass:
      _target_: rl_lab.robots.randomisers.Mass
      range:
      - 0.8
      - 1.2
    friction:
      _target_: rl_lab.robots.randomisers.Friction
      range:
      - 0.75
      - 1.25
  _target_: rl_lab.envs.robots.RobotVectorEnv
  urdf: null
  hand:
    link: null
    point: null
    direction: null
    gripper: null
    over_table: false
  observation: dict
  physics:
    time_step: 0.004
    iterations: 100
    gravity: 9.81
    friction: 1.0
  robot:
    _target_: rl_lab.robots.mjcf.MjcfRobot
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
    self_collision: true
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
    keyframe: null
  mjcf: /project/robot/scene.xml
  curriculum:
    command_rate: 3
model:
  normalize_observations: true
  policy:
    _target_: rl_lab.models.policies.ActionKindPolicy
    hidden:
    - 4
    activation: elu
    layer_norm: false
    init: orthogonal
    std: fixed
    fixed_std: 0.25
  critic:
    _target_: rl_lab.models.critics.ValueCritic
    hidden:
    - 4
    activation: elu
    layer_norm: false
    init: orthogonal
algorithm:
  _target_: rl_lab.learners.ppo.PPO
  agent: rl_lab.agents.on_policy.OnPolicyAgent
  gamma: 0.94
  rollout_steps: 20
  batch_size: 10
  epochs: 1
  gae_lambda: 0.8
  normalize_rewards: true
  optimizer: adam
  lr: 0.0012
  final_lr_fraction: 0.05
  final_std_fraction: 0.35
  symmetric: false
  guide: null
  guide_steps: 50000
  clip: 0.2
  value_weight: 0.5
  entropy_weight: 0.0
  max_grad_norm: 0.5
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
