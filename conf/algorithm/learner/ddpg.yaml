defaults:
  - /algorithm/ddpg@_here_
