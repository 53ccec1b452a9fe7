# @package _global_
# Whether bfloat16 costs learning.
defaults:
  - override /env: reacher

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment/arm: float32,bfloat16
      seed: 11,12,13
