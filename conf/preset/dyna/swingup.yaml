# @package _global_
steps: 2000
eval:
  every: 250
  episodes: 5
