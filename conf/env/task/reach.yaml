# Bring a link to a goal, which the `command` sensor shows. A reward's weight is per second.
_target_: rl_lab.robots.tasks.Reach
link: null
point: null
radius: 0.05
rewards:
  distance: {_target_: rl_lab.robots.terms.GoalDistance, weight: -40.0}
  action_change: {_target_: rl_lab.robots.terms.ActionChange, weight: -1.0}
endings: {}
