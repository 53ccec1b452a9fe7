# @package _global_
steps: 30_000
eval:
  every: 2000

env:
  _target_: rl_lab.envs.gym.make
  id: InvertedPendulumSwingupBulletEnv-v0
  kwargs: {}
