# @package _global_
steps: 100_000
eval:
  every: 2000

env:
  _target_: rl_lab.envs.gym.make
  id: ReacherBulletEnv-v0
  kwargs: {}
