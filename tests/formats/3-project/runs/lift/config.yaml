# rl-lab format 3
name: lift-auto_sac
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
  every: 10000
  episodes: 1
  video_seconds: 0
checkpoint:
  every: auto
data:
  path: null
  share: null
  updates: null
env:
  name: lift
  num_envs: 2
  workers: 0
  repeat: null
  max_episode_steps: 17
  wrappers: {}
  action:
    dtype: null
    bounds: null
    repeat: 20
    scale: 1.0
    low_pass: null
    mode: cartesian
    axes: null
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
    hand_pose:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.hand.HandPose
      channels:
      - x
      - y
      - z
      - yaw
      - opening
    hand_error:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.hand.HandError
      channels:
      - x
      - y
      - z
      - yaw
      - opening
    finger_contact:
      noise: 0.0
      bias: 0.0
      bias_std: 0.0
      latency: 0.0
      rate: null
      dropout: 0.0
      history: 1
      dtype: null
      _target_: rl_lab.robots.sensors.hand.FingerContact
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
  hand:
    over_table: true
    link: null
    point: null
    direction: null
    gripper: null
  objects:
    cube:
      box: auto
      mass: null
      friction: 1.0
      position: null
      patch: 6.0
      yaw:
      - -3.1416
      - 3.1416
  task:
    _target_: rl_lab.robots.tasks.lift.Lift
    object: null
    height: 2.0
    seconds: 1.0
    rewards:
      approach:
        _target_: rl_lab.robots.tasks.lift.NearObject
        weight: 5.0
        width: 5.0
      arrive:
        _target_: rl_lab.robots.tasks.lift.NearObject
        weight: 5.0
        width: 1.0
      aligned:
        _target_: rl_lab.robots.tasks.lift.Aligned
        weight: 2.0
      closing:
        _target_: rl_lab.robots.tasks.lift.Closing
        weight: 5.0
      grasped:
        _target_: rl_lab.robots.tasks.lift.Grasped
        weight: 5.0
      raised:
        _target_: rl_lab.robots.tasks.lift.Raised
        weight: 20.0
      held:
        _target_: rl_lab.robots.tasks.lift.Held
        weight: 10.0
    endings: {}
  _target_: rl_lab.envs.robots.RobotVectorEnv
  urdf: null
  observation: dict
  physics:
    time_step: 0.005
    iterations: 120
    gravity: 9.81
    friction: 1.0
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
    model: franka_panda/panda.urdf
  camera:
    distance: 2.1
    yaw: 40.0
    pitch: -25.0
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
    quantiles: 1
    bins: auto
algorithm:
  agent: rl_lab.agents.off_policy.OffPolicyAgent
  gamma: 0.9
  batch_size: 8
  warmup_steps: 30
  updates_per_step: 0.5
  update_every: 4
  n_step: 1
  final_lr_fraction: 0.03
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
  actor_lr: 0.002
  critic_lr: 0.004
  tau: 0.03
  policy_delay: 2
  temperature: auto
  tune_temperature: true
  target_entropy: auto
  pessimism:
    start: 0.0
    end: 0.3
    after: 50%
    steps: 40%
  quantile_threshold: 10.0
  optimizer: soap
  entropy_per_action: -0.75
  episode_share:
    start: 0.1
    end: 1.0
    after: 0
    steps: 40%
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
