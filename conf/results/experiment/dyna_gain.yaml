# @package _global_
# What the model is worth: the default alone, Dyna, and as many updates with no model.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: swingup,reacher
      +experiment/arm: alone,dyna,control
      seed: 44,45,46
