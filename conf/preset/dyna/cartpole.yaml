# @package _global_
defaults:
  - acrobot
  - _self_

steps: 5000
