# @package _global_
# With the defaults, the robot still falls within seconds after 40,000 steps.
defaults:
  - reacher
  - _self_

algorithm:
  warmup_steps: 3000
