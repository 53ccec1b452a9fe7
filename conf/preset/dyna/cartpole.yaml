# @package _global_
steps: 5000
eval:
  every: 500
algorithm:
  gamma: 0.99
