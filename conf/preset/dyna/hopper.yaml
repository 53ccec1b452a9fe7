# @package _global_
steps: 40_000
eval:
  every: 2000
  episodes: 5
