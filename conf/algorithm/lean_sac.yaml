defaults:
  - /algorithm/sac@_here_
  - _self_

n_step: 3
policy_delay: 2
actor_lr: 1.0e-3
critic_lr: 1.0e-3
final_lr_fraction: 0.1
