# @package _global_
steps: 10_000
eval:
  every: 1000
algorithm:
  updates_per_step: 10
