# @package _global_
defaults:
  - urdf
