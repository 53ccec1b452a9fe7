# @package _global_
# Whether any seed gets stuck on the env that you name.
steps: 50_000
eval:
  every: 25_000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(81,91)
