# @package _global_
defaults:
  - optional sac: ${env}
