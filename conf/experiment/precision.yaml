# @package _global_
# Whether bfloat16 costs learning. Run it where bfloat16 is native, so that the defaults take it.
defaults:
  - override /env: reacher

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment/arm: float32,brisk_sac
      seed: 11,12,13
