defaults:
  - /algorithm/sac@_here_
