defaults:
  - motors
  - imu
  - last_action
  - command
