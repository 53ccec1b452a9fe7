defaults:
  - flaws/ideal@motor_torque
  - _self_

motor_torque:
  _target_: rl_lab.robots.sensors.MotorTorque
