# @package _global_
# Five minutes on an A1 that is not the one simulated: the other engine, a payload, and a weak leg. Give init=RUN.
defaults:
  - override /algorithm: dyna
  - override /env: a1
  - override /env/engine: mujoco
  - override /env/randomisers: [mass, friction, payload]

steps: 6000
eval:
  episodes: 10

env:
  randomisers:
    payload: {range: [0.25, 0.25]}
  robot:
    motor:
      kp: {"*": 60.0, "FR_*": 30.0}
