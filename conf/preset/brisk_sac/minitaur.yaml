# @package _global_
steps: 60_000
eval:
  every: 5000
  episodes: 5
algorithm:
  updates_per_step: 1  # Here physics costs more than an update.
  n_step: 3
  # lean_sac's gentler steps. With the default's, one seed in three still fell.
  pessimism: 0.3
  actor_lr: 1.0e-3
  critic_lr: 1.0e-3
  tau: 0.01
