name: pendulum-dyna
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
    layer_norm: true
    init: uniform
    members: 2
    quantiles: 16
  dynamics:
    _target_: rl_lab.models.dynamics.Dynamics
    hidden:
    - 4
    outcome_hidden:
    - 4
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
  learner:
    agent: rl_lab.agents.off_policy.OffPolicyAgent
    gamma: 0.98
    batch_size: 8
    warmup_steps: 40
    updates_per_step: 0.5
    update_every: 8
    n_step: 3
    final_lr_fraction: 0.05
    replay_capacity: null
    prioritized:
      enabled: false
      alpha: 0.6
      beta: 0.4
      epsilon: 1.0e-06
    _target_: rl_lab.learners.sac.SAC
    actor_lr: 0.001
    critic_lr: 0.001
    tau: 0.01
    policy_delay: 2
    temperature: 0.2
    tune_temperature: true
    target_entropy: auto
    pessimism: 0.3
  exploration:
    _target_: rl_lab.agents.exploration.CorrelatedSampling
    correlation: 0.7
  agent: rl_lab.agents.dyna.DynaAgent
  gamma: 0.98
  batch_size: 8
  warmup_steps: 40
  updates_per_step: 0.5
  update_every: 8
  real_ratio: 0.1
  adaptive: false
  fit:
    every: 30
    batch_size: 8
    lr: 0.003
    l2: 0.0
    max_updates: 4
    patience: 2
  rollout:
    length: 3
    per_step: 2
    capacity: 50
    action_noise: 0.1
    max_disagreement: 2.0
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
