# @package _global_
# Under DDPG's own defaults some seeds learn nothing in 30,000 steps.
algorithm:
  warmup_steps: 8000
  n_step: 3
  tau: 0.01
  actor_lr: 3.0e-4
  final_lr_fraction: 0.1
model:
  critic: {layer_norm: true}
