# Reach with a fixed base, walk with a floating one.
defaults:
  - reach@fixed
  - walk@floating
  - _self_

_target_: rl_lab.envs.bullet.tasks.by_base
