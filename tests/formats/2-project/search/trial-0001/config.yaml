# rl-lab format 2
name: pendulum-sac
seed: 0
steps: 60
device: auto
threads: auto
compile: false
precision: float32
log_every: 20
eval:
  every: 2000
  episodes: 1
checkpoint:
  every: auto
env:
  name: pendulum
  num_envs: 1
  max_episode_steps: 17
  wrappers: {}
  action:
    dtype: null
    bounds: null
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
  gamma: 0.995
  batch_size: 8
  warmup_steps: 30
  updates_per_step: 1
  update_every: 4
  n_step: 5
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
  actor_lr: 0.00012732945242475182
  critic_lr: 0.00013449326615130812
  tau: 0.0021344898912076236
  policy_delay: 1
  temperature: 0.2
  tune_temperature: true
  target_entropy: auto
  pessimism: 1.0
  quantile_threshold: 1.0
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
