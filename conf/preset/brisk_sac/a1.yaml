# @package _global_
steps: 35_000
algorithm:
  gamma: 0.96
eval:
  episodes: 5
