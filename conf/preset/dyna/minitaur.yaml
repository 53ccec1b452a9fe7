# @package _global_
steps: 14_000
eval:
  every: 2000
  episodes: 5
algorithm:
  updates_per_step: 10
  real_ratio: 0.3
