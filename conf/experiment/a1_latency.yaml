# @package _global_
# How late may the A1's readings be? Each latency is a task of its own: `rl-lab report DIR --task-of RUN` judges all on one.
defaults:
  - override /env: a1
  - override /env/randomisers: [mass, friction, latency]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.randomisers.latency.range: "[0,0],[0.05,0.05],[0.1,0.1]"
      seed: 0,1,2,3,4
