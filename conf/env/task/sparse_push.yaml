# @package env
# `push`, at a cost of 1 for each 50 ms that the cube is off its goal.
defaults:
  - push
  - _self_

task:
  rewards:
    missed: {_target_: rl_lab.robots.terms.GoalMissed, weight: -20.0}
    distance: null
    approach: null
    action_change: null
