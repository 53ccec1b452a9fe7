defaults:
  - twin_q
  - _self_

layer_norm: true
quantiles: 16
