# @package _global_
steps: 60_000
eval:
  every: 5000
  episodes: 5
algorithm:
  updates_per_step: 1  # Here physics costs more than an update.
  n_step: 3
