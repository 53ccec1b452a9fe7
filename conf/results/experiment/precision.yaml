# @package _global_
# Whether bfloat16 costs learning. Compiled, it also runs where it is not native.
defaults:
  - override /algorithm: brisk_sac
  - override /env: reacher

steps: 40_000
compile: true
eval:
  episodes: 50

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      precision: float32,bfloat16
      seed: 11,12,13
