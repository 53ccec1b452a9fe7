defaults:
  - flaws/ideal@hand_error
  - _self_

hand_error:
  _target_: rl_lab.robots.sensors.hand.HandError
  channels: [x, y, z, roll, pitch, yaw, opening]
