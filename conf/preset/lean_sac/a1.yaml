# @package _global_
defaults:
  - /preset/brisk_sac/a1
