# @package _global_
# What the model is worth: the learner alone, Dyna, and as many updates with no model.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: swingup,reacher,hopper
      +experiment/arm: alone,dyna,control
      seed: 11,12,13
