# @package _global_
defaults:
  - shared/optuna
  - _self_
  - override /algorithm: dqn

hydra:
  sweeper:
    params:
      algorithm.gamma: choice(0.95, 0.98, 0.99, 0.995)
      algorithm.lr: tag(log, interval(1e-4, 3e-3))
      algorithm.target_every: choice(10, 100, 500)
      algorithm.n_step: choice(1, 3, 5)
