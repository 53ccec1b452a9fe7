# @package _global_
defaults:
  - shared/optuna
  - _self_
  - override /algorithm: mpc

hydra:
  sweeper:
    params:
      algorithm.plan.horizon: choice(10, 20, 40, 80)
      algorithm.plan.temperature: tag(log, interval(0.1, 10))
      algorithm.plan.std: interval(0.3, 1.5)
      algorithm.plan.correlation: choice(0.5, 0.8, 0.95)
      algorithm.fit.lr: tag(log, interval(1e-3, 1e-2))
