# @package _global_
defaults:
  - shared/actor_critic
  - override /algorithm: auto_sac
