defaults:
  - flaws/ideal@base_velocity
  - _self_

base_velocity:
  _target_: rl_lab.robots.sensors.BaseVelocity
