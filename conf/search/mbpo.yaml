# @package _global_
defaults:
  - shared/optuna
  - _self_
  - override /algorithm: mbpo

hydra:
  sweeper:
    params:
      algorithm.gamma: choice(0.98, 0.99)
      algorithm.real_ratio: choice(0.0, 0.05, 0.2)
      algorithm.updates_per_step: choice(5, 10, 20)
      algorithm.rollout.length: choice(1, 3, 5)
      algorithm.fit.lr: tag(log, interval(3e-4, 3e-3))
