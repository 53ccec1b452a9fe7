defaults:
  - flaws/ideal@foot_position
  - _self_

foot_position:
  _target_: rl_lab.robots.sensors.FootPosition
