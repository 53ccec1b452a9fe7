defaults:
  - flaws/ideal@foot_contact
  - _self_

foot_contact:
  _target_: rl_lab.robots.sensors.FootContact
