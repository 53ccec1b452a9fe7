# @package _global_
steps: 40_000
algorithm:
  gamma: 0.96
