# @package _global_
steps: 12_000
eval:
  every: 1000
algorithm:
  updates_per_step: 10
