# @package _global_
steps: 6000
eval:
  every: 500
  episodes: 5
algorithm:
  updates_per_step: 20
  warmup_steps: 250
  fit: {every: 125}
