# @package _global_
# Fits the dynamics alone, to a random policy's data. Choose the env with env=...
defaults:
  - override /algorithm: dyna
  - override /algorithm/exploration@_global_.algorithm.exploration: epsilon

steps: 10_000
eval:
  every: 10_000
  episodes: 1

algorithm:
  warmup_steps: 1000
  updates_per_step: 0
  fit: {every: 250, optimizer: adam, lr: 3.0e-3, max_updates: 1000, patience: 5}
  exploration: {epsilon: 1.0}

# Larger than Dyna's, since here the model is the product and no learner waits for it.
model:
  dynamics: {hidden: [128, 128, 128], outcome_hidden: [128, 64], members: 4}
