# @package _global_
steps: 60_000
eval:
  every: 5000
  episodes: 5
