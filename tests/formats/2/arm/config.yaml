# rl-lab format 2
name: urdf-brisk_sac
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
  name: urdf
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
  engine:
    _target_: rl_lab.physics.bullet.BulletEngine
    drag: 0.0
    always_brake: false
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
    motor_torque:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.MotorTorque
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
      - roll
      - pitch
      - yaw
      - roll_rate
      - pitch_rate
      - yaw_rate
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
  task:
    fixed:
      _target_: rl_lab.robots.tasks.Reach
      link: null
      point: null
      rewards:
        distance:
          _target_: rl_lab.robots.terms.GoalDistance
          weight: -40.0
        action_change:
          _target_: rl_lab.robots.terms.ActionChange
          weight: -1.0
      endings: {}
    floating:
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
    _target_: rl_lab.robots.tasks.by_base
  _target_: rl_lab.envs.robots.RobotEnv
  urdf: /project/robot/arm.urdf
  observation: dict
  physics:
    time_step: 0.005
    iterations: 120
    gravity: 9.81
    friction: 1.0
  robot:
    _target_: rl_lab.robots.robot.Robot
    joints: null
    pose: null
    travel: null
    max_speed: null
    wheels: null
    rpy: null
    fixed_base: null
    base_frame: link
    height: null
    size: null
    feet: null
    self_collision: false
    inertia_from_file: true
    motor:
      _target_: rl_lab.robots.motors.PdMotor
      kp: null
      kd: null
      max_torque: null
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
  hindsight:
    enabled: false
    share: 0.8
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
