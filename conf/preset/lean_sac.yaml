# @package _global_
defaults:
  - optional lean_sac: ${env}
