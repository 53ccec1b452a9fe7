# @package _global_
# Model-based policy optimisation (Janner et al., 2019), with mbrl-lib's settings for it.
defaults:
  - /algorithm/dyna@_global_.algorithm
  - _self_
  - override /algorithm/learner@_global_.algorithm.learner: sac

model:
  normalize_observations: false
  policy: {hidden: [256, 256]}
  critic: {hidden: [256, 256], layer_norm: false}
  dynamics:
    hidden: [200, 200, 200, 200]
    outcome_hidden: [128, 64]
    members: 7
    elites: 5
    shortcut: false
    ending_reward: false

algorithm:
  gamma: 0.99
  batch_size: 256
  warmup_steps: 5000
  updates_per_step: 20
  init_lr_fraction: 1.0
  real_ratio: 0.0
  adaptive: false
  fit: {every: 250, batch_size: 256, optimizer: adam, lr: 1.0e-3, max_updates: 5000, patience: 5}
  rollout: {length: 1, per_step: 400, capacity: 400_000, start_noise: 0.0, action_noise: 0.0, max_disagreement: null}
  tau: 0.005
