name: a1-ddpg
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
  num_envs: 1
  max_episode_steps: 17
  wrappers: {}
  action:
    dtype: null
    bounds: null
    repeat: 10
    scale: 1.0
    low_pass: 4.0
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
    altimeter:
      _target_: mine.Altimeter
      offset: 0.02
      noise: 0.005
    gyro:
      _target_: rl_lab.envs.bullet.sensors.Imu
      channels:
      - roll_rate
      - pitch_rate
  task:
    _target_: rl_lab.envs.bullet.tasks.Walk
    rewards:
      speed:
        _target_: rl_lab.envs.bullet.terms.ForwardSpeed
        weight: 20.0
        target: 0.8
      alive:
        _target_: rl_lab.envs.bullet.terms.Alive
        weight: 5.0
      heading:
        _target_: rl_lab.envs.bullet.terms.Heading
        weight: -5.0
      tilt:
        _target_: rl_lab.envs.bullet.terms.Tilt
        weight: -60.0
      bounce:
        _target_: rl_lab.envs.bullet.terms.VerticalSpeed
        weight: -10.0
      action_change:
        _target_: rl_lab.envs.bullet.terms.ActionChange
        weight: -4.0
      body_contacts:
        _target_: rl_lab.envs.bullet.terms.BodyContacts
        weight: -2.0
      foot_slip:
        _target_: rl_lab.envs.bullet.terms.FootSlip
        weight: -3.0
      height:
        _target_: mine.Height
        weight: 2.0
      torque:
        _target_: rl_lab.envs.bullet.terms.Torque
        weight: -0.01
    endings:
      tilted:
        _target_: rl_lab.envs.bullet.terms.Tilted
        weight: -10.0
        angle: 0.55
      low:
        _target_: rl_lab.envs.bullet.terms.Low
        weight: -10.0
        height: null
      strayed:
        _target_: mine.Strayed
        weight: -1.0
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
    time_step: 0.005
    iterations: 30
    gravity: 9.81
    friction: 1.0
  robot:
    _target_: rl_lab.envs.bullet.robot.Robot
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
      _target_: rl_lab.envs.bullet.motors.PdMotor
      kp: 60.0
      kd: 2.0
      max_torque: 33.5
model:
  normalize_observations: true
  policy:
    _target_: mine.SinePolicy
    gain: 2.0
    hidden:
    - 4
  critic:
    _target_: rl_lab.models.critics.QCritic
    hidden:
    - 4
    activation: relu
    layer_norm: false
    init: uniform
    members: 1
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
  exploration:
    _target_: mine.Fading
    scale: 0.4
  _target_: mine.Thrifty
  actor_lr: 0.001
  critic_lr: 0.001
  tau: 0.005
  policy_delay: 1
  target_noise: 0.0
  target_noise_clip: 0.5
  huber_threshold: null
  l2: 0.0
  max_grad_norm: null
  effort: 0.02
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
