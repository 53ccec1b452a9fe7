# @package _global_
steps: 8000
eval:
  every: 2000

env:
  _target_: rl_lab.envs.gym.make
  id: Pendulum-v1
  kwargs: {}
