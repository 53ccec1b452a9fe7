# @package _global_
# The discount and the step size are the RL Baselines3 Zoo's for this task.
steps: 100_000
eval:
  every: 10_000
algorithm:
  gamma: 0.9
  lr: 1.0e-3
