# @package _global_
steps: 8000
eval:
  every: 500
