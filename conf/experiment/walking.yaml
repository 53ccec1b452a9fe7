# @package _global_
# The defaults on the packaged robots.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: minitaur,a1
      seed: 11,12,13
