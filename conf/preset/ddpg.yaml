# @package _global_
defaults:
  - optional ddpg: ${env}
