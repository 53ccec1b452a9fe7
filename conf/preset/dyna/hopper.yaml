# @package _global_
steps: 30_000
eval:
  every: 3000
algorithm:
  real_ratio: 0.3
  fit: {every: 500}
  rollout: {per_step: 20}
