defaults:
  - flaws/ideal@last_action
  - _self_

last_action:
  _target_: rl_lab.robots.sensors.LastAction
