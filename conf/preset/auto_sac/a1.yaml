# @package _global_
steps: 15_000
eval:
  every: 5000
  episodes: 5
