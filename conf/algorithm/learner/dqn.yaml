defaults:
  - /algorithm/dqn@_here_
