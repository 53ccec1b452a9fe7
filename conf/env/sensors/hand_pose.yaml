defaults:
  - flaws/ideal@hand_pose
  - _self_

hand_pose:
  _target_: rl_lab.robots.sensors.hand.HandPose
  channels: [x, y, z, roll, pitch, yaw, opening]
