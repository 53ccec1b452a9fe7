# @package _global_
steps: 1000
eval:
  every: 250
