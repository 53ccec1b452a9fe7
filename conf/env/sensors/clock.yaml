defaults:
  - flaws/ideal@clock
  - _self_

clock:
  _target_: rl_lab.robots.sensors.Clock
