# @package _global_
# The default on twelve dm_control tasks, at the 100,000 env steps at which papers report them.
defaults:
  - override /env: dmc

steps: 50_000
env:
  repeat: 2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.id: "acrobot-swingup,cartpole-swingup,cheetah-run,finger-spin,finger-turn_hard,fish-swim,hopper-hop,\
        quadruped-walk,quadruped-run,reacher-hard,walker-walk,walker-run"
      seed: 62,63,64
