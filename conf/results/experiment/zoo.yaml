# @package _global_
# The defaults on the PyBullet tasks of the RL Baselines3 Zoo.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: reacher,hopper,halfcheetah,ant,walker2d
      seed: 11,12,13
