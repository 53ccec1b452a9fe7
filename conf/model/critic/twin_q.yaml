defaults:
  - q
  - _self_

members: 2
