# @package _global_
steps: 25_000
eval:
  every: 5000
  episodes: 5
