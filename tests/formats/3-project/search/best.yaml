# The config of default, whose mean return is -109.636 on fresh seeds.
# rl-lab format 3
name: pendulum-auto_sac
seed: 1000
steps: 60
device: auto
threads: 1
compile: false
precision: float32
log_every: 20
init: null
teacher: null
eval:
  every: 1000
  episodes: 1
  video_seconds: 0
checkpoint:
  every: auto
data:
  path: null
  share: null
  updates: null
env:
  name: pendulum
  num_envs: 1
  workers: 0
  repeat: null
  max_episode_steps: 17
  wrappers: {}
  action:
    dtype: null
    bounds: null
  real: false
  safety:
    range: 0.8
    change: 0.1
    rest: null
    timeout: 2.0
    reset_timeout: 30.0
    close_timeout: 10.0
    late: 0.01
  _target_: rl_lab.envs.gym.make
  id: Pendulum-v1
  kwargs: {}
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
  gamma:
    start: auto
    end: auto
    after: 0
    steps: 70%
  batch_size: 8
  warmup_steps: 30
  updates_per_step: auto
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
