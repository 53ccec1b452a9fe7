# @package _global_
# Behaviour cloning from data.path. Its policy is the default algorithm's, which can start from it.
defaults:
  - /model/policy: normed_tanh
  - _self_

model:
  critic: {_target_: rl_lab.learners.distillation.no_critic}

algorithm:
  _target_: rl_lab.learners.bc.BehaviourCloning
  agent: rl_lab.agents.cloning.CloningAgent
  batch_size: 128
  lr: 3.0e-3
  final_lr_fraction: 0.01
  held_out: 0.1
