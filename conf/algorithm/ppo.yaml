# @package _global_
defaults:
  - /model/policy: auto
  - /model/critic: value
  - _self_

model:
  policy: {hidden: [64, 64], activation: tanh, init: orthogonal}
  critic: {hidden: [64, 64], activation: tanh, init: orthogonal}

algorithm:
  _target_: rl_lab.learners.ppo.PPO
  agent: rl_lab.agents.on_policy.OnPolicyAgent
  gamma: 0.99
  rollout_steps: 2048
  batch_size: 64
  epochs: 10
  gae_lambda: 0.95
  normalize_rewards: true
  optimizer: adam
  lr: 3.0e-4
  final_lr_fraction: 1.0
  final_std_fraction: 1.0
  symmetric: false
  guide: null
  guide_steps: 50_000
  clip: 0.2
  value_weight: 0.5
  entropy_weight: 0.0
  max_grad_norm: 0.5
