defaults:
  - /algorithm/shared/off_policy@_here_
  - /model/policy@_global_.model.policy: greedy
  - /model/critic@_global_.model.critic: policy
  - /algorithm/exploration@_global_.algorithm.exploration: epsilon
  - _self_

_target_: rl_lab.learners.dqn.DQN
batch_size: 128
n_step: 3
lr: 1.0e-3
final_lr_fraction: 0.05
double: true
target_every: 100
tau: 1.0
huber_threshold: null
max_grad_norm: 10.0
