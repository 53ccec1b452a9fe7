# @package _global_
steps: 40_000
eval:
  every: 10_000
