# @package _global_
# What each of lean_sac's changes is worth early in a run: every arm but the first undoes one.
defaults:
  - override /env: reacher

steps: 25_000
eval:
  every: 25_000
  episodes: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment/arm: lean,one_step,plain_critic,pessimistic,white_noise,constant_lr,full_updates
      seed: 11,12,13
