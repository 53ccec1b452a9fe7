# @package _global_
# A dm_control task from pictures alone. env.id chooses another.
defaults:
  - override /algorithm: sac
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

# The features move under the critic, and the default algorithm then earns half as much as this gentler SAC.
algorithm:
  batch_size: 64
  warmup_steps: 2000
  n_step: 3
  policy_delay: 2
  tau: 0.02
  final_lr_fraction: 0.05
  pessimism: 0.0
  quantile_threshold: 10.0
model:
  policy:
    layer_norm: true
  critic:
    layer_norm: true
    quantiles: 16
  preprocessor:
    shift: 1
