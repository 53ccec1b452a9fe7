# @package _global_
# What the model is worth where there is contact: Dyna, and as many updates with no model.
steps: 6000
eval:
  every: 1000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: hopper,walker2d,minitaur,a1
      +experiment/arm: dyna,control
      seed: 41,42,43
