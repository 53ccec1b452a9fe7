# @package _global_
steps: 50_000
eval:
  every: 5000

env:
  _target_: rl_lab.envs.gym.make
  id: CartPole-v1
  kwargs: {}
