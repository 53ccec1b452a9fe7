# @package _global_
# DDPG at the settings that benchmarks/peer_ddpg.py gives Stable-Baselines3.
defaults:
  - override /env: reacher
  - override /algorithm: ddpg
  - override /preset: none

steps: 30_000
eval:
  every: 30_000
  episodes: 100
model:
  normalize_observations: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 11,12,13
