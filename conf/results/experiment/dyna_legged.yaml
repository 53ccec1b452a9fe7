# @package _global_
# The start of Dyna's run on the legged envs that dyna_gain leaves out.
defaults:
  - override /algorithm: dyna

seed: 11
steps: 10_000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: halfcheetah,ant,walker2d,minitaur,a1
