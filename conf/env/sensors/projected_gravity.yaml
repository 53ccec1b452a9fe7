defaults:
  - flaws/ideal@projected_gravity
  - _self_

projected_gravity:
  _target_: rl_lab.robots.sensors.ProjectedGravity
