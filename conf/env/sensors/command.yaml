defaults:
  - flaws/ideal@command
  - _self_

command:
  _target_: rl_lab.robots.sensors.Command
