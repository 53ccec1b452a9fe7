# @package _global_
defaults:
  - optional dyna: ${env}
