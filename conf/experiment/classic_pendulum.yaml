# @package _global_
# The default, Dyna and PPO on Pendulum.
defaults:
  - override /env: pendulum

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: lean_sac,dyna,ppo
      seed: 11,12,13
