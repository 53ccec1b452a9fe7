# @package _global_
steps: 500_000
eval:
  every: 50_000

env:
  _target_: rl_lab.envs.gym.make
  id: HopperBulletEnv-v0
  kwargs: {}
