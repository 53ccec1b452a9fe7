# @package _global_
defaults:
  - minitaur
  - _self_

algorithm:
  gamma: 0.96
