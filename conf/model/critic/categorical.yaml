defaults:
  - twin_q
  - _self_

layer_norm: true
bins: auto
