# @package _global_
steps: 6000
eval:
  every: 1000
