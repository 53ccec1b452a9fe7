# @package _global_
steps: 4000
eval:
  every: 1000
