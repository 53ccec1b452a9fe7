defaults:
  - /algorithm/ddpg@_here_
  - _self_
  - override /model/critic@_global_.model.critic: twin_q

policy_delay: 2
target_noise: 0.2
