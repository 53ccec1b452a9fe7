# SAC, changed to learn from few steps.
defaults:
  - /algorithm/sac@_here_
  - _self_
  - override /model/critic@_global_.model.critic: quantile
  - override /algorithm/exploration@_global_.algorithm.exploration: correlated

batch_size: 128
warmup_steps: 2000
n_step: 3
policy_delay: 2
pessimism: 0.3
actor_lr: 1.0e-3
critic_lr: 1.0e-3
final_lr_fraction: 0.05
quantile_threshold: 10.0
# A short horizon learns to walk, where a long one learns to stand still. A long one then learns not to fall.
gamma: {start: 0.98, end: 0.99, after: 100_000, steps: 200_000}
