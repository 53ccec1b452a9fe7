# rl-lab format 2
name: a1-ppo
seed: 0
steps: 60
device: auto
threads: auto
compile: false
precision: float32
log_every: 20
eval:
  every: 819200
  episodes: 1
checkpoint:
  every: auto
env:
  name: a1
  num_envs: 2
  max_episode_steps: 17
  wrappers: {}
  action:
    dtype: null
    bounds: null
    repeat: 4
    scale: 2.0
    low_pass: null
    mode: position
  engine:
    _target_: rl_lab.physics.mujoco.MujocoEngine
  terrain:
    noise: 0.05
    scale: 1.0
    seed: 0
    slope: 0.3
    step: 0.1
    odds:
      steps: 4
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
    height_scan:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.HeightScan
      around: feet
      rows: 3
      columns: 3
      length: 0.45
      width: 0.3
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
        height: 0.16
      gait_clock:
        _target_: rl_lab.robots.gait.GaitClock
        weight: 20.0
      tilt:
        _target_: rl_lab.robots.terms.Tilt
        weight: -200.0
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
      action_at_rest: null
      action_change:
        _target_: rl_lab.robots.terms.ActionChange
        weight: -25.0
      body_contacts:
        _target_: rl_lab.robots.terms.BodyContacts
        weight: -2.0
    endings:
      tilted:
        _target_: rl_lab.robots.terms.Tilted
        weight: -120.0
        angle: 1.0
      trunk:
        _target_: rl_lab.robots.gait.TrunkContact
        weight: -120.0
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
  _target_: rl_lab.envs.robots.RobotEnv
  observation: dict
  physics:
    time_step: 0.01
    iterations: 30
    gravity: 9.81
    friction: 1.6
  robot:
    _target_: rl_lab.robots.robot.Robot
    model: a1/a1.urdf
    pose:
      '*_hip_joint': 0.0
      '*_upper_joint': 0.9
      '*_lower_joint': -1.8
    travel:
      '*_hip_joint': 0.2
      '*_upper_joint': 0.4
      '*_lower_joint': 0.4
    max_speed: 10.0
    feet:
    - '*_toe'
    self_collision: false
    motor:
      _target_: rl_lab.robots.motors.PdMotor
      kp: 60.0
      kd: 2.0
      max_torque: 33.5
  curriculum:
    command_rate: 3
    terrain:
      levels: 4
      promote: 0.75
      demote: 1.0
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
    fixed_std: 0.19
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
  gamma: 0.95
  rollout_steps: 20
  batch_size: 10
  epochs: 1
  gae_lambda: 0.8
  normalize_rewards: true
  lr: 0.0009
  final_lr_fraction: 0.05
  final_std_fraction: 0.4
  clip: 0.2
  value_weight: 0.5
  entropy_weight: 0.0
  max_grad_norm: 0.5
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
