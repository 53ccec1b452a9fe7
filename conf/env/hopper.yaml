# @package _global_
steps: 400_000
eval:
  every: 20_000

env:
  _target_: rl_lab.envs.gym.make
  id: HopperBulletEnv-v0
  kwargs: {}
