# @package _global_
# It never falls, so it gains from optimism; and off-policy n-step returns hold its gait back.
steps: 400_000
eval:
  every: 50_000
algorithm:
  n_step: 1
  pessimism: 0.0
  tau: 0.02
  warmup_steps: 10_000
