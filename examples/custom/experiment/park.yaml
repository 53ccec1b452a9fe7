# @package _global_
defaults:
  - override /env: parking
  - override /algorithm: thrifty
  - override /model/policy: linear

steps: 1500
log_every: 250
eval: {every: 500, episodes: 10}
model:
  critic: {hidden: [32, 32]}
algorithm:
  gamma: 0.9
  warmup_steps: 200
  batch_size: 64
  actor_lr: 0.01
