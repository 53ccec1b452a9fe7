# @package _global_
# Which sensors does the Minitaur need?
defaults:
  - override /env: minitaur

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env/sensors: "[motors],[motors,imu],[full]"
      seed: 0,1,2,3,4
