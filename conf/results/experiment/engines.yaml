# @package _global_
# The default on the packaged robots, on each engine.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: a1,minitaur
      env/engine: bullet,mujoco
      seed: 31,32,33
