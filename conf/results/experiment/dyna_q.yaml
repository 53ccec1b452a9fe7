# @package _global_
# What the model is worth to DQN.
defaults:
  - override /env: acrobot

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment/arm: dqn,dyna_q,dyna_q_control
      seed: 11,12,13
