# @package _global_
steps: 300_000
eval:
  every: 15_000

env:
  _target_: rl_lab.envs.gym.make
  id: HopperBulletEnv-v0
  kwargs: {}
