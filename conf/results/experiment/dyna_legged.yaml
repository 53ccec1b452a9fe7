# @package _global_
# What the model is worth where there is contact: Dyna, and as many updates with no model.
steps: 5000
eval:
  every: 2500
  episodes: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: a1,minitaur,hopper
      +experiment/arm: dyna,control
      seed: 61,62,63,64,65,66
