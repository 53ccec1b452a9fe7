# @package env
# Push a cube to a goal, which the `command` or the `goal` sensor shows. A reward's weight is per second.
objects:
  cube: {box: [0.05, 0.05, 0.05], mass: 0.2, friction: 0.5, position: null, spread: [0.08, 0.08], yaw: [0.0, 0.0]}
task:
  _target_: rl_lab.robots.tasks.Push
  link: null
  point: null
  radius: null
  object: null
  distance: null
  rewards:
    distance: {_target_: rl_lab.robots.terms.GoalDistance, weight: -40.0}
    approach: {_target_: rl_lab.robots.terms.ObjectDistance, weight: -10.0}
    action_change: {_target_: rl_lab.robots.terms.ActionChange, weight: -1.0}
  endings: {}
