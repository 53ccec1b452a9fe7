# @package _global_
steps: 35_000
algorithm:
  gamma: 0.96
  n_step: 3
  batch_size: 128
  warmup_steps: 2000
  actor_lr: 1.0e-3
  critic_lr: 1.0e-3
  policy_delay: 2
  temperature: 0.1
  final_lr_fraction: 0.1
model:
  normalize_observations: true
  policy:
    hidden: [128, 128]
  critic:
    hidden: [128, 128]
