# @package _global_
# The defaults on the PyBullet tasks of the RL Baselines3 Zoo.
eval:
  every: 100_000
  episodes: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: reacher,hopper,halfcheetah,ant,walker2d
      seed: 61,62,63
