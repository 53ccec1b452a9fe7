# @package _global_
defaults:
  - ddpg
  - _self_
  - override /algorithm: td3

hydra:
  sweeper:
    params:
      algorithm.target_noise: interval(0.05, 0.4)
