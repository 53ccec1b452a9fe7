# @package _global_
steps: 8000
eval:
  every: 500
algorithm:
  updates_per_step: 10
  warmup_steps: 250
