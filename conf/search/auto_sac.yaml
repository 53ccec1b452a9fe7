# @package _global_
defaults:
  - shared/actor_critic
  - _self_
  - override /algorithm: auto_sac

hydra:
  sweeper:
    params:
      algorithm.actor_lr: tag(log, interval(5e-4, 8e-3))
      algorithm.critic_lr: tag(log, interval(1e-3, 1e-2))
