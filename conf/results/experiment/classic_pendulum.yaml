# @package _global_
# Dyna and PPO on Pendulum.
defaults:
  - override /env: pendulum

# With ten episodes, the luck of their starting angles moves the mean by 50 or more.
eval:
  episodes: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: dyna,ppo
      seed: 11,12,13
