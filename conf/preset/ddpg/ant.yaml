# @package _global_
# With the defaults, the return is still near a random policy's after 160,000 steps.
defaults:
  - minitaur
