# @package _global_
steps: 8000
eval:
  every: 1000
  episodes: 50  # Each shows one goal.
