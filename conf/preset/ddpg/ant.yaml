# @package _global_
# DDPG's own defaults learn nothing here in 160,000 steps.
defaults:
  - minitaur
