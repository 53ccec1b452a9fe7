# @package _global_
# Each episode shows one goal, so the model has to supply the others.
steps: 8000
eval:
  every: 1000
algorithm:
  rollout: {start_noise: 0.5, max_disagreement: 30}
