# For a planner, which calls it thousands of times a decision.
defaults:
  - ensemble
  - _self_

hidden: [64, 64]
outcome_hidden: [64]
