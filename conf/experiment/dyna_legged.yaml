# @package _global_
# Dyna on the legged envs that dyna_gain leaves out.
defaults:
  - override /algorithm: dyna

seed: 11

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: halfcheetah,ant,walker2d,minitaur,a1
