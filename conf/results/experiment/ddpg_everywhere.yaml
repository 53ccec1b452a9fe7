# @package _global_
# The start of DDPG's run on each continuous env.
defaults:
  - override /algorithm: ddpg

seed: 11
steps: 40_000
eval:
  every: 20_000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: pendulum,swingup,gusts,reacher,hopper,halfcheetah,ant,walker2d,minitaur,a1
