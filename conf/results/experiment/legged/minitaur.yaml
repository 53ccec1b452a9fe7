# @package _global_
defaults:
  - override /env: minitaur

steps: 10_000
eval:
  every: 5000
