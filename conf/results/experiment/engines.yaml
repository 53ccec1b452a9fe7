# @package _global_
# brisk_sac on the packaged robots, on each engine.
defaults:
  - override /algorithm: brisk_sac

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: a1,minitaur
      env/engine: bullet,mujoco
      seed: 11,12,13
