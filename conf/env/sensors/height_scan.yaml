defaults:
  - flaws/ideal@height_scan
  - _self_

height_scan:
  _target_: rl_lab.robots.sensors.HeightScan
  around: base
  rows: 9
  columns: 5
  length: 1.6
  width: 1.0
