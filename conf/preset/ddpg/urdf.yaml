# @package _global_
defaults:
  - a1
