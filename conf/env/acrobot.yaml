# @package _global_
steps: 50_000
eval:
  every: 2000

env:
  _target_: rl_lab.envs.gym.make
  id: Acrobot-v1
  kwargs: {}
