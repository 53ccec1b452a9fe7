# rl-lab format 3
name: pendulum-ppo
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
  every: 2000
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
  num_envs: 2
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
    _target_: rl_lab.models.policies.ActionKindPolicy
    hidden:
    - 4
    activation: tanh
    layer_norm: false
    init: orthogonal
    std: learned
    fixed_std: null
  critic:
    _target_: rl_lab.models.critics.ValueCritic
    hidden:
    - 4
    activation: tanh
    layer_norm: false
    init: orthogonal
  preprocessor:
    _target_: rl_lab.models.gru.GruEncoder
    features: 4
    sequence_length: 5
algorithm:
  _target_: rl_lab.learners.ppo.PPO
  agent: rl_lab.agents.on_policy.OnPolicyAgent
  gamma: 0.99
  rollout_steps: 20
  batch_size: 10
  epochs: 1
  gae_lambda: 0.95
  normalize_rewards: true
  optimizer: adam
  lr: 0.0003
  final_lr_fraction: 1.0
  final_std_fraction: 1.0
  symmetric: false
  guide: null
  guide_steps: 50000
  clip: 0.2
  value_weight: 0.5
  entropy_weight: 0.0
  max_grad_norm: 0.5
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
