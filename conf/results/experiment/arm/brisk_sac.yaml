# @package _global_
defaults:
  - override /algorithm: brisk_sac
