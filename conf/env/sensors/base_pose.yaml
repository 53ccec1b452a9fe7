defaults:
  - flaws/ideal@base_pose
  - _self_

base_pose:
  _target_: rl_lab.robots.sensors.BasePose
  channels: [z, roll, pitch, yaw]  # x and y grow without bound as a robot walks.
