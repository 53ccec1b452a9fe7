# @package _global_
algorithm:
  n_step: 1
