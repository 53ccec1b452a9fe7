# @package _global_
defaults:
  - shared/actor_critic
  - _self_
  - override /algorithm: ddpg

hydra:
  sweeper:
    params:
      algorithm.exploration.std: interval(0.05, 0.4)
