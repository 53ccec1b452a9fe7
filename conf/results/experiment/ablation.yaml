# @package _global_
# What each of the default's choices is worth over a whole run: every arm but the first undoes one.
defaults:
  - override /env: dmc

steps: 50_000
env:
  id: cheetah-run
  repeat: 2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment/arm: auto_sac,adam,scalar_critic,fixed_discount,pessimistic
      seed: 31,32,33
