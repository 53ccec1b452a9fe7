defaults:
  - flaws/ideal@reference_walk
  - _self_

reference_walk:
  _target_: rl_lab.robots.sensors.walk.ReferenceWalk
  height: 0.08
