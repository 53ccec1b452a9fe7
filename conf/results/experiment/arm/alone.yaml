# @package _global_
defaults:
  - override /algorithm: auto_sac
