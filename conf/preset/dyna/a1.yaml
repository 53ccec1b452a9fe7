# @package _global_
steps: 5000
eval:
  every: 500
  episodes: 5
