defaults:
  - motor_angle
  - motor_velocity
  - motor_torque
