# @package _global_
defaults:
  - _self_
  - optional task: ${env/task}

steps: 50_000
