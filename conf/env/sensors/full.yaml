defaults:
  - proprio
  - accelerometer
  - base_pose
  - base_velocity
  - foot_contact
  - foot_position
  - range_scan
