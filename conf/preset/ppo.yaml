# @package _global_
defaults:
  - optional ppo: ${env}
