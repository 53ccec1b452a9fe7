# @package _global_
steps: 20_000
eval:
  every: 2000
