# @package _global_
defaults:
  - override /algorithm: dyna

algorithm:
  real_ratio: 1
