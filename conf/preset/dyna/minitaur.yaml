# @package _global_
steps: 15_000
eval:
  every: 1500
  episodes: 5
algorithm:
  updates_per_step: 10
  real_ratio: 0.3
