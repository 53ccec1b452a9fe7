defaults:
  - flaws/ideal@imu
  - _self_

imu:
  _target_: rl_lab.robots.sensors.Imu
  channels: [roll, pitch, yaw, roll_rate, pitch_rate, yaw_rate]
