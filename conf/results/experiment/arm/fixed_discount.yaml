# @package _global_
algorithm:
  gamma: 0.99
