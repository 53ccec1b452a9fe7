# @package _global_
defaults:
  - shared/optuna
  - _self_
  - override /algorithm: dyna

hydra:
  sweeper:
    params:
      algorithm.gamma: choice(0.95, 0.98, 0.99)
      algorithm.real_ratio: tag(log, interval(0.05, 0.8))
      algorithm.updates_per_step: choice(2, 5, 10)
      algorithm.rollout.length: choice(1, 5, 10, 20)
      algorithm.rollout.start_noise: choice(0.0, 0.25, 0.5)
      algorithm.rollout.max_disagreement: choice(2, 10, 30)
      algorithm.fit.lr: tag(log, interval(1e-3, 2e-2))
