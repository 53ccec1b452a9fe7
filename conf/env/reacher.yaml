# @package _global_
steps: 150_000
eval:
  every: 10_000

env:
  _target_: rl_lab.envs.gym.make
  id: ReacherBulletEnv-v0
  kwargs: {}
