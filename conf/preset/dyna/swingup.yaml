# @package _global_
steps: 2000
eval:
  every: 250
  episodes: 5
algorithm:
  updates_per_step: 30
  warmup_steps: 250
  fit: {every: 125}
  rollout: {per_step: 100, start_noise: 0.7, max_disagreement: 10}
