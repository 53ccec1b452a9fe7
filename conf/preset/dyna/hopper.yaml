# @package _global_
steps: 50_000
eval:
  every: 5000
algorithm:
  real_ratio: 0.3
