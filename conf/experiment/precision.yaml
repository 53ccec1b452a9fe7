# @package _global_
# Whether bfloat16 costs learning. Run it where bfloat16 is native, so that the defaults take it.
defaults:
  - override /algorithm: lean_sac
  - override /env: reacher

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment/arm: float32,alone
      seed: 11,12,13
