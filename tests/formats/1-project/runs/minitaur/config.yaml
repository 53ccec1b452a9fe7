name: minitaur-brisk_sac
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
  name: minitaur
  num_envs: 2
  max_episode_steps: 17
  wrappers: {}
  action:
    dtype: null
    bounds: null
    repeat: 10
    scale: 1.0
    low_pass: 5.0
    mode: position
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
      _target_: rl_lab.envs.bullet.sensors.MotorAngle
    imu:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.envs.bullet.sensors.Imu
      channels:
      - roll
      - pitch
      - yaw
      - roll_rate
      - pitch_rate
      - yaw_rate
  task:
    _target_: rl_lab.envs.bullet.tasks.Walk
    rewards:
      speed:
        _target_: rl_lab.envs.bullet.terms.ForwardSpeed
        weight: 20.0
        target: 2.5
      heading:
        _target_: rl_lab.envs.bullet.terms.Heading
        weight: -5.0
      tilt:
        _target_: rl_lab.envs.bullet.terms.Tilt
        weight: -60.0
      power:
        _target_: rl_lab.envs.bullet.terms.Power
        weight: -0.01
      action_change:
        _target_: rl_lab.envs.bullet.terms.ActionChange
        weight: -4.0
      foot_slip:
        _target_: rl_lab.envs.bullet.terms.FootSlip
        weight: -1.0
    endings:
      tilted:
        _target_: rl_lab.envs.bullet.terms.Tilted
        weight: 0.0
        angle: 0.55
      low:
        _target_: rl_lab.envs.bullet.terms.Low
        weight: 0.0
        height: 0.13
  randomisers:
    mass:
      _target_: rl_lab.envs.bullet.randomisers.Mass
      range:
      - 0.8
      - 1.2
    friction:
      _target_: rl_lab.envs.bullet.randomisers.Friction
      range:
      - 0.75
      - 1.25
  _target_: rl_lab.envs.bullet.env.RobotEnv
  observation: dict
  physics:
    time_step: 0.002
    iterations: 30
    gravity: 9.81
    friction: 1.0
  robot:
    _target_: rl_lab.envs.bullet.minitaur.Minitaur
    model: quadruped/minitaur.urdf
    travel: 0.7853981633974483
    max_speed: 30.0
    self_collision: false
    motor:
      _target_: rl_lab.envs.bullet.motors.DcMotor
      kp: 1.0
      kd: 0.02
      voltage: 16.0
      damping: 0.0
      overheat: true
model:
  normalize_observations: true
  policy:
    _target_: rl_lab.models.policies.TanhPolicy
    hidden:
    - 4
    activation: relu
    layer_norm: true
    init: uniform
    std: state
    fixed_std: null
  critic:
    _target_: rl_lab.models.critics.QCritic
    hidden:
    - 4
    activation: relu
    layer_norm: true
    init: uniform
    members: 2
    quantiles: 16
algorithm:
  agent: rl_lab.agents.off_policy.OffPolicyAgent
  gamma:
    start: 0.98
    end: 0.99
    after: 100000
    steps: 200000
  batch_size: 8
  warmup_steps: 30
  updates_per_step: 0.5
  update_every: 4
  n_step: 2
  final_lr_fraction: 0.05
  replay_capacity: 100000
  prioritized:
    enabled: false
    alpha: 0.6
    beta: 0.4
    epsilon: 1.0e-06
  exploration:
    _target_: rl_lab.agents.exploration.Exploration
  _target_: rl_lab.learners.sac.SAC
  actor_lr: 0.002
  critic_lr: 0.002
  tau: 0.02
  policy_delay: 2
  temperature: 0.2
  tune_temperature: true
  target_entropy: auto
  pessimism:
    start: 0.0
    end: 1.0
    after: 200000
    steps: 200000
  quantile_threshold: 10.0
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
