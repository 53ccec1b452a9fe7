# @package _global_
# Under DDPG's own defaults the robot falls within seconds after 40,000 steps.
defaults:
  - reacher
  - _self_

algorithm:
  warmup_steps: 3000
