# @package _global_
# Dyna and PPO on Pendulum.
defaults:
  - override /env: pendulum

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: dyna,ppo
      seed: 11,12,13
