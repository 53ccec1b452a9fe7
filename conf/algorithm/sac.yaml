defaults:
  - /algorithm/shared/off_policy@_here_
  - /model/policy@_global_.model.policy: tanh
  - /model/critic@_global_.model.critic: twin_q
  - /algorithm/exploration@_global_.algorithm.exploration: policy
  - _self_

_target_: rl_lab.learners.sac.SAC
gamma: 0.98
actor_lr: 7.0e-4
critic_lr: 7.0e-4
tau: 0.01
policy_delay: 1
temperature: 0.2
tune_temperature: true
target_entropy: auto
pessimism: 1.0
quantile_threshold: 1.0
