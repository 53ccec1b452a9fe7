# For a planner, which calls it thousands of times a decision.
defaults:
  - mlp
  - _self_

hidden: [64, 64]
outcome_hidden: [64]
members: 3
elites: 3
probabilistic: true
