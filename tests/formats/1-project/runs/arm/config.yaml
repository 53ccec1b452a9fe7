name: urdf-td3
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
    motor_velocity:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.envs.bullet.sensors.MotorVelocity
    motor_torque:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.envs.bullet.sensors.MotorTorque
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
    last_action:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.envs.bullet.sensors.LastAction
    command:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.envs.bullet.sensors.Command
  task:
    fixed:
      _target_: rl_lab.envs.bullet.tasks.Reach
      link: null
      rewards:
        distance:
          _target_: rl_lab.envs.bullet.terms.GoalDistance
          weight: -40.0
        action_change:
          _target_: rl_lab.envs.bullet.terms.ActionChange
          weight: -1.0
      endings: {}
    floating:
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
      endings:
        tilted:
          _target_: rl_lab.envs.bullet.terms.Tilted
          weight: -10.0
          angle: 0.55
        low:
          _target_: rl_lab.envs.bullet.terms.Low
          weight: -10.0
          height: null
    _target_: rl_lab.envs.bullet.tasks.by_base
  _target_: rl_lab.envs.bullet.env.RobotEnv
  urdf: /project/robot/arm.urdf
  observation: dict
  physics:
    time_step: 0.005
    iterations: 30
    gravity: 9.81
    friction: 1.0
  robot:
    _target_: rl_lab.envs.bullet.robot.Robot
    joints: null
    pose: null
    travel: null
    max_speed: null
    fixed_base: null
    height: null
    feet: null
    self_collision: false
    inertia_from_file: false
    motor:
      _target_: rl_lab.envs.bullet.motors.PdMotor
      kp: null
      kd: null
      max_torque: null
model:
  normalize_observations: true
  policy:
    _target_: rl_lab.models.policies.DeterministicPolicy
    hidden:
    - 4
    activation: relu
    layer_norm: false
    init: uniform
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
  exploration:
    _target_: rl_lab.agents.exploration.GaussianNoise
    std: 0.1
  _target_: rl_lab.learners.ddpg.DDPG
  actor_lr: 0.001
  critic_lr: 0.001
  tau: 0.005
  policy_delay: 2
  target_noise: 0.2
  target_noise_clip: 0.5
  huber_threshold: null
  l2: 0.0
  max_grad_norm: null
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
