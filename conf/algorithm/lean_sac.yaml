# @package _global_
defaults:
  - /algorithm/sac@_global_.algorithm
  - _self_

model:
  normalize_observations: true
  policy: {hidden: [128, 128]}
  critic: {hidden: [128, 128]}

algorithm:
  n_step: 3
  policy_delay: 2
  actor_lr: 1.0e-3
  critic_lr: 1.0e-3
  final_lr_fraction: 0.1
