defaults:
  - /algorithm/brisk_sac@_here_
