# @package _global_
# DQN and PPO on CartPole.
defaults:
  - override /env: cartpole

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: dqn,ppo
      seed: 11,12,13
