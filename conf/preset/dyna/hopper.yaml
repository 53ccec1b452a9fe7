# @package _global_
steps: 60_000
eval:
  every: 5000
algorithm:
  real_ratio: 0.3
  fit: {every: 500}
  rollout: {per_step: 20}
