# @package _global_
steps: 50_000
algorithm:
  gamma: 0.96
