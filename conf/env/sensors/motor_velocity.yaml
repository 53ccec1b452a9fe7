defaults:
  - flaws/ideal@motor_velocity
  - _self_

motor_velocity:
  _target_: rl_lab.robots.sensors.MotorVelocity
