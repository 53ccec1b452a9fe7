# @package _global_
steps: 15_000
eval:
  every: 1500
  episodes: 5
algorithm:
  real_ratio: 0.3
  fit: {every: 500}
  rollout: {per_step: 20}
