# @package _global_
defaults:
  - override /env: a1

steps: 5000
eval:
  every: 2500
