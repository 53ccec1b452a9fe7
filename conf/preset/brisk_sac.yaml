# @package _global_
defaults:
  - optional brisk_sac: ${env}
