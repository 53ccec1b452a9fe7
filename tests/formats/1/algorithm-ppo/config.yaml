name: pendulum-ppo
seed: 0
steps: 60
device: auto
threads: auto
compile: false
precision: auto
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
algorithm:
  _target_: rl_lab.learners.ppo.PPO
  agent: rl_lab.agents.on_policy.OnPolicyAgent
  gamma: 0.99
  rollout_steps: 16
  batch_size: 8
  epochs: 1
  gae_lambda: 0.95
  normalize_rewards: true
  lr: 0.0003
  final_lr_fraction: 1.0
  clip: 0.2
  value_weight: 0.5
  entropy_weight: 0.0
  max_grad_norm: 0.5
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
