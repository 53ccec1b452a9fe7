# @package _global_
defaults:
  - /preset/lean_sac/minitaur
  - _self_

algorithm:
  updates_per_step: 1  # Here physics costs more than an update.
  n_step: 3
  # lean_sac's lower learning rates and pessimism, without which some seeds fall.
  pessimism: 0.3
  actor_lr: 1.0e-3
  critic_lr: 1.0e-3
  tau: 0.01
