defaults:
  - /algorithm/lean_sac@_here_
