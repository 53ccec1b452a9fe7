# @package _global_
# Dyna where the dynamics are mostly noise.
defaults:
  - override /env: gusts

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: lean_sac,dyna
      seed: 11,12,13
