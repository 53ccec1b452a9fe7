# @package _global_
# The planner within 1,000 real steps.
defaults:
  - override /algorithm: mpc

eval:
  episodes: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: pendulum,swingup
      seed: 45,46,47
