defaults:
  - /algorithm/auto_sac@_here_
  - _self_
  - override /algorithm/exploration@_global_.algorithm.exploration: correlated

# A model-based run is short, so its values must spread in few updates.
tau: 0.06
episode_share: 1.0
