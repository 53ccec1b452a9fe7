defaults:
  - /algorithm/td3@_here_
