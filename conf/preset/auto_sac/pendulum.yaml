# @package _global_
steps: 3000
eval:
  every: 1000
