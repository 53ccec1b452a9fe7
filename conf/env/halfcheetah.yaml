# @package _global_
steps: 400_000
eval:
  every: 40_000

env:
  _target_: rl_lab.envs.gym.make
  id: HalfCheetahBulletEnv-v0
  kwargs: {}
