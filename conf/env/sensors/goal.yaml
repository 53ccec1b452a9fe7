defaults:
  - flaws/ideal@goal
  - _self_

goal:
  _target_: rl_lab.robots.sensors.Goal
