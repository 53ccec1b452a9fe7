# SAC, changed for the most learning in a second of one core.
defaults:
  - /algorithm/sac@_here_
  - _self_
  - override /model/policy@_global_.model.policy: normed_tanh
  - override /model/critic@_global_.model.critic: quantile

batch_size: 128
updates_per_step: 0.5
policy_delay: 2
warmup_steps: 2000
replay_capacity: 100_000
n_step: 2
tau: 0.02
actor_lr: 2.0e-3
critic_lr: 2.0e-3
final_lr_fraction: 0.05
quantile_threshold: 10.0
# Short-sighted and bold, it finds a fast gait. Far-sighted and cautious, it then learns not to fall.
gamma: {start: 0.98, end: 0.99, after: 100_000, steps: 200_000}
pessimism: {start: 0.0, end: 1.0, after: 200_000, steps: 200_000}
