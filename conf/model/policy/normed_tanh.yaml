defaults:
  - tanh
  - _self_

layer_norm: true
