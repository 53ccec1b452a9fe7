# @package _global_
steps: 100_000
eval:
  every: 10_000
algorithm:
  gamma: 0.95
  rollout_steps: 1024
  lr: 1.0e-3
  final_lr_fraction: 0.1
