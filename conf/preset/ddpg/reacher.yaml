# @package _global_
# The reward is the progress made in a step, so a short horizon is enough.
algorithm:
  gamma: 0.9
  n_step: 3
  final_lr_fraction: 0.1
model:
  critic: {layer_norm: true}
