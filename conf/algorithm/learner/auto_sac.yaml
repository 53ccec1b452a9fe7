defaults:
  - /algorithm/auto_sac@_here_
  - override /algorithm/exploration@_global_.algorithm.exploration: correlated
