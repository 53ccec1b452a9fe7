# rl-lab format 2
name: a1-sac
seed: 0
steps: 60
device: auto
threads: auto
compile: false
precision: float32
log_every: 20
eval:
  every: 10000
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
    repeat: 10
    scale: 1.0
    low_pass: 4.0
    mode: position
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
    imu:
      noise: 0.01
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 2
      dtype: null
      _target_: rl_lab.robots.sensors.Imu
      channels:
      - roll
      - pitch
      - yaw
      - roll_rate
      - pitch_rate
      - yaw_rate
  task:
    _target_: rl_lab.robots.tasks.Walk
    rewards:
      speed:
        _target_: rl_lab.robots.terms.ForwardSpeed
        weight: 20.0
        target: 0.8
      alive:
        _target_: rl_lab.robots.terms.Alive
        weight: 5.0
      heading:
        _target_: rl_lab.robots.terms.Heading
        weight: -5.0
      tilt:
        _target_: rl_lab.robots.terms.Tilt
        weight: -60.0
      bounce:
        _target_: rl_lab.robots.terms.VerticalSpeed
        weight: -10.0
      action_change:
        _target_: rl_lab.robots.terms.ActionChange
        weight: -4.0
      body_contacts:
        _target_: rl_lab.robots.terms.BodyContacts
        weight: -2.0
      foot_slip:
        _target_: rl_lab.robots.terms.FootSlip
        weight: -3.0
    endings:
      tilted:
        _target_: rl_lab.robots.terms.Tilted
        weight: -10.0
        angle: 0.55
      low:
        _target_: rl_lab.robots.terms.Low
        weight: -10.0
        height: null
  randomisers:
    mass:
      _target_: rl_lab.robots.randomisers.Mass
      range:
      - 0.8
      - 1.2
    pushes:
      _target_: rl_lab.robots.randomisers.Pushes
      speed: 0.5
      every: 4.0
  _target_: rl_lab.envs.robots.RobotEnv
  observation: dict
  physics:
    time_step: 0.005
    iterations: 30
    gravity: 9.81
    friction: 1.0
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
model:
  normalize_observations: true
  policy:
    _target_: rl_lab.models.policies.TanhPolicy
    hidden:
    - 4
    activation: relu
    layer_norm: false
    init: uniform
    std: state
    fixed_std: null
  critic:
    _target_: rl_lab.models.critics.QCritic
    hidden:
    - 4
    activation: relu
    layer_norm: false
    init: uniform
    members: 2
    quantiles: 1
algorithm:
  agent: rl_lab.agents.off_policy.OffPolicyAgent
  gamma: 0.98
  batch_size: 8
  warmup_steps: 30
  updates_per_step: 1
  update_every: 4
  n_step: 1
  final_lr_fraction: 1.0
  replay_capacity: null
  prioritized:
    enabled: false
    alpha: 0.6
    beta: 0.4
    epsilon: 1.0e-06
  hindsight:
    enabled: false
    share: 0.8
  exploration:
    _target_: rl_lab.agents.exploration.Exploration
  _target_: rl_lab.learners.sac.SAC
  actor_lr: 0.0007
  critic_lr: 0.0007
  tau: 0.01
  policy_delay: 1
  temperature: 0.2
  tune_temperature: true
  target_entropy: auto
  pessimism: 1.0
  quantile_threshold: 1.0
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
