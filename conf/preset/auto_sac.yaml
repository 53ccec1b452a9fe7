# @package _global_
defaults:
  - optional auto_sac: ${env}
