# @package _global_
steps: 2000
eval:
  every: 250
  episodes: 5
# The model is slow to learn the ends of the rail, and a far-sighted policy counts on driving past them.
algorithm:
  gamma: 0.98
  fit: {max_updates: 1000}
