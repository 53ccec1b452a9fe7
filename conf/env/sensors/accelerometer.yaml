defaults:
  - flaws/ideal@accelerometer
  - _self_

accelerometer:
  _target_: rl_lab.robots.sensors.Accelerometer
