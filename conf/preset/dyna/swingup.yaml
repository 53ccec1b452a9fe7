# @package _global_
steps: 3000
eval:
  every: 500
  episodes: 5
algorithm:
  updates_per_step: 15
  warmup_steps: 250
  fit: {every: 125}
  rollout: {start_noise: 0.7, max_disagreement: 10}
