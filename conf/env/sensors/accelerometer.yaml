defaults:
  - flaws/ideal@accelerometer
  - _self_

accelerometer:
  _target_: rl_lab.envs.bullet.sensors.Accelerometer
