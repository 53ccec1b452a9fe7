# @package _global_
# Whether bfloat16 costs learning. Compiled, it also runs where it is not native.
defaults:
  - override /env: reacher

compile: true
eval:
  episodes: 50

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      precision: float32,bfloat16
      seed: 11,12,13
