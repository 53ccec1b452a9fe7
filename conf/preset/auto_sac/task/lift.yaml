# @package _global_
steps: 40_000
algorithm:
  gamma: 0.9
  updates_per_step: 0.5
