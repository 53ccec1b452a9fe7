# @package env
# `lift`, with a reward of 1 for each 100 ms that the cube is held high enough.
defaults:
  - lift
  - _self_

task:
  rewards:
    approach: null
    arrive: null
    aligned: null
    closing: null
    grasped: null
    raised: null
