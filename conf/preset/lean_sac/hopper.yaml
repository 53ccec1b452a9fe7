# @package _global_
steps: 400_000
eval:
  every: 20_000
