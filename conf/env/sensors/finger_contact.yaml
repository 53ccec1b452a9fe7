defaults:
  - flaws/ideal@finger_contact
  - _self_

finger_contact:
  _target_: rl_lab.robots.sensors.hand.FingerContact
