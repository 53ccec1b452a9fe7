# @package _global_
# The default on Gymnasium's MuJoCo tasks, in the version that papers report.
defaults:
  - override /env: gym

steps: 100_000
eval:
  every: 20_000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.id: HalfCheetah-v4,Hopper-v4,Walker2d-v4,Ant-v4
      seed: 61,62,63
