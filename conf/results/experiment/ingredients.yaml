# @package _global_
# What each of brisk_sac's changes is worth early in a run: every arm but the first undoes one.
defaults:
  - override /algorithm: brisk_sac
  - override /env: reacher

steps: 16_000
compile: true
eval:
  every: 16_000
  episodes: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment/arm: brisk_sac,one_step,plain_critic,plain_policy,pessimistic,small_steps,constant_lr,full_updates
      seed: 11,12,13
