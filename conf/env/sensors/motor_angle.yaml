defaults:
  - flaws/ideal@motor_angle
  - _self_

motor_angle:
  _target_: rl_lab.robots.sensors.MotorAngle
