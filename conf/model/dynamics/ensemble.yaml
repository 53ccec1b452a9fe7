defaults:
  - mlp
  - _self_

members: 4
elites: 3
probabilistic: true
