# @package _global_
steps: 15_000
eval:
  every: 1500
  episodes: 5
