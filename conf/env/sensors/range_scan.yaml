defaults:
  - flaws/ideal@range_scan
  - _self_

range_scan:
  _target_: rl_lab.robots.sensors.RangeScan
  columns: 5
  rows: 1
  field_of_view: 1.0
  pitch: 0.6
  reach: 3.0
