defaults:
  - /algorithm/auto_sac@_here_
