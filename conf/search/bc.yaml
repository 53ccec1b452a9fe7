# @package _global_
defaults:
  - shared/optuna
  - _self_
  - override /algorithm: bc

hydra:
  sweeper:
    params:
      algorithm.lr: tag(log, interval(3e-4, 1e-2))
      algorithm.batch_size: choice(64, 128, 256)
