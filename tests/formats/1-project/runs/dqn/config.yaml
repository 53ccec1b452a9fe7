name: cartpole-dqn
seed: 0
steps: 60
device: auto
threads: auto
compile: false
precision: float32
log_every: 20
eval:
  every: 5000
  episodes: 1
checkpoint:
  every: auto
env:
  name: cartpole
  num_envs: 1
  max_episode_steps: 17
  wrappers: {}
  action:
    dtype: null
    bounds: null
  _target_: rl_lab.envs.gym.make
  id: CartPole-v1
  kwargs: {}
model:
  normalize_observations: true
  policy:
    _target_: rl_lab.models.policies.GreedyPolicy
    hidden:
    - 4
    activation: relu
    layer_norm: false
    init: uniform
    dueling: true
  critic:
    _target_: rl_lab.models.critics.same_as_policy
    hidden:
    - 128
    - 128
algorithm:
  agent: rl_lab.agents.off_policy.OffPolicyAgent
  gamma: 0.99
  batch_size: 8
  warmup_steps: 30
  updates_per_step: 1
  update_every: 4
  n_step: 3
  final_lr_fraction: 0.05
  replay_capacity: null
  prioritized:
    enabled: true
    alpha: 0.6
    beta: 0.4
    epsilon: 1.0e-06
  exploration:
    _target_: rl_lab.agents.exploration.EpsilonGreedy
    epsilon:
      start: 1.0
      end: 0.05
      steps: 5000
      after: 0
  _target_: rl_lab.learners.dqn.DQN
  lr: 0.001
  double: true
  target_every: 100
  tau: 1.0
  huber_threshold: null
  max_grad_norm: 10.0
logger:
  _target_: rl_lab.runtime.loggers.LocalLogger
