# @package _global_
defaults:
  - override /env: walker2d

steps: 20_000
eval:
  every: 10_000
