# @package _global_
defaults:
  - shared/optuna
  - _self_
  - override /algorithm: ppo

hydra:
  sweeper:
    params:
      algorithm.gamma: choice(0.95, 0.98, 0.99, 0.995)
      algorithm.lr: tag(log, interval(5e-5, 3e-3))
      algorithm.gae_lambda: interval(0.8, 0.99)
      algorithm.clip: interval(0.1, 0.4)
      algorithm.epochs: choice(5, 10, 20)
      algorithm.entropy_weight: tag(log, interval(1e-6, 1e-2))
