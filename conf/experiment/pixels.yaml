# @package _global_
# A dm_control task from pictures alone. env.id chooses another.
defaults:
  - override /env: dmc
  - override /model/preprocessor: conv

steps: 50_000
eval:
  every: 25_000
env:
  id: cartpole-swingup
  repeat: 2
  wrappers:
    pixels: {_target_: rl_lab.envs.dmc.Pixels, size: 64, frames: 3, grey: true}

# Fewer and gentler updates than from a state: each costs more, and the features move under the critic.
algorithm:
  batch_size: 64
  updates_per_step: 1.0
  actor_lr: 7.0e-4
  critic_lr: 7.0e-4
model:
  preprocessor:
    shift: 1
