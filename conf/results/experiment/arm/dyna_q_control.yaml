# @package _global_
defaults:
  - override /algorithm: dyna
  - override /algorithm/learner: dqn

algorithm:
  real_ratio: 1
