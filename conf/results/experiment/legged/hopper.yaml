# @package _global_
defaults:
  - override /env: hopper

steps: 8000
eval:
  every: 4000
