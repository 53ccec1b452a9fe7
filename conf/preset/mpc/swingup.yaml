# @package _global_
defaults:
  - pendulum
