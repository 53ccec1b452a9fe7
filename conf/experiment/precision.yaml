# @package _global_
# Whether bfloat16 costs learning. It is slow unless the processor has bfloat16 natively.
defaults:
  - override /env: reacher

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      precision: float32,bfloat16
      seed: 11,12,13
