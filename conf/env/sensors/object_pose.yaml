defaults:
  - flaws/ideal@object_pose
  - _self_

object_pose:
  _target_: rl_lab.robots.sensors.ObjectPose
  objects: ["*"]
  channels: [x, y, z, roll, pitch, yaw]
  link: null
  from_hand: false
