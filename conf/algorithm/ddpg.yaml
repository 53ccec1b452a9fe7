defaults:
  - /algorithm/shared/off_policy@_here_
  - /model/policy@_global_.model.policy: deterministic
  - /model/critic@_global_.model.critic: q
  - /algorithm/exploration@_global_.algorithm.exploration: gaussian
  - _self_

_target_: rl_lab.learners.ddpg.DDPG
gamma: 0.98
actor_lr: 1.0e-3
critic_lr: 1.0e-3
tau: 0.005
policy_delay: 1
target_noise: 0.0
target_noise_clip: 0.5
huber_threshold: null
l2: 0.0
max_grad_norm: null
