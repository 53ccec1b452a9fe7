# @package _global_
defaults:
  - minitaur
  - _self_

steps: 10_000
algorithm:
  gamma: 0.96
