# @package _global_
steps: 10_000
eval:
  every: 1000
  episodes: 5
