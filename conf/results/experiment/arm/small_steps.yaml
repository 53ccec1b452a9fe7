# @package _global_
algorithm:
  actor_lr: 7.0e-4
  critic_lr: 7.0e-4
  tau: 0.01
