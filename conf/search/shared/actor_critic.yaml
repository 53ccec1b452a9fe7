# @package _global_
defaults:
  - optuna
  - _self_

hydra:
  sweeper:
    params:
      algorithm.gamma: choice(0.95, 0.98, 0.99, 0.995)
      algorithm.actor_lr: tag(log, interval(1e-4, 3e-3))
      algorithm.critic_lr: tag(log, interval(1e-4, 3e-3))
      algorithm.tau: tag(log, interval(0.002, 0.05))
      algorithm.n_step: choice(1, 3, 5)
