# @package _global_
defaults:
  - override /algorithm: lean_sac
