# @package _global_
defaults:
  - override /algorithm: dqn
