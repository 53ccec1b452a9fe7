# `reach`, at a cost of 1 for each 50 ms that the link is off its goal.
defaults:
  - reach
  - _self_

rewards:
  missed: {_target_: rl_lab.robots.terms.GoalMissed, weight: -20.0}
  distance: null
  action_change: null
