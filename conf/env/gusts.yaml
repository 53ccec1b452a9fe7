# @package _global_
steps: 10_000
eval:
  every: 2000

env:
  _target_: rl_lab.envs.gusts.Gusts
  max_episode_steps: 100
