# @package _global_
steps: 600_000
eval:
  every: 50_000

env:
  _target_: rl_lab.envs.gym.make
  id: HalfCheetahBulletEnv-v0
  kwargs: {}
