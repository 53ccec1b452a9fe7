# @package _global_
# The A1 follows a commanded velocity. Only its critic is told how fast it really goes.
defaults:
  - override /env: a1
  - override /env/task: velocity
  - override /env/sensors@env.privileged: [base_velocity]

steps: 50_000
