# @package _global_
# What the model is worth where there is contact: Dyna, and as many updates with no model.
steps: 3000
eval:
  every: 1000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: a1,minitaur,hopper,walker2d
      +experiment/arm: dyna,control
      seed: 51,52,53,54,55,56
