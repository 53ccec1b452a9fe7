# @package _global_
# What the model is worth where there is contact: Dyna, and as many updates with no model.
eval:
  episodes: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment/legged: a1,minitaur,hopper,walker2d
      +experiment/arm: dyna,control
      seed: 61,62,63,64,65,66
