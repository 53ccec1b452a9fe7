# rl-lab format 2
name: pendulum-dyna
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
  dynamics:
    _target_: rl_lab.models.dynamics.Dynamics
    hidden:
    - 4
    outcome_hidden:
    - 128
    - 64
    activation: silu
    layer_norm: false
    init: xavier
    members: 4
    elites: 3
    probabilistic: true
    target: delta
    reward: null
    termination: null
algorithm:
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
  agent: rl_lab.agents.dyna.DynaAgent
  real_ratio: 0.1
  adaptive: false
  fit:
    every: 30
    batch_size: 8
    lr: 0.003
    l2: 0.0
    max_updates: 4
    patience: 5
  rollout:
    length: 10
    per_step: 2
    capacity: 100
    start_noise: 0.0
    action_noise: 0.1
    max_disagreement: 2.0
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
