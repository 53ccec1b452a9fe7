# @package _global_
steps: 40_000
eval:
  every: 2000
  episodes: 5
algorithm:
  gamma: {start: 0.98, end: 0.99, after: 5000, steps: 5000}
  real_ratio: 0.3
  fit: {every: 500}
  rollout: {per_step: 20}
