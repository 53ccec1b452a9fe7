# Reach with a fixed base, walk with a floating one.
defaults:
  - reach@fixed
  - walk@floating
  - _self_

_target_: rl_lab.robots.tasks.by_base
