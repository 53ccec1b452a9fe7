# SAC that sets itself from the env and the budget.
defaults:
  - /algorithm/sac@_here_
  - _self_
  - override /model/policy@_global_.model.policy: normed_tanh
  - override /model/critic@_global_.model.critic: categorical

optimizer: soap
batch_size: 128
updates_per_step: auto
update_every: 16
policy_delay: 2
warmup_steps: 1500
n_step: 3
tau: 0.03
actor_lr: 4.0e-3
critic_lr: 4.0e-3
final_lr_fraction: 0.1
temperature: auto
entropy_per_action: -0.5
quantile_threshold: 10.0
gamma: {start: auto, end: auto, after: 20%, steps: 40%}
pessimism: {start: 0.0, end: 0.5, after: 40%, steps: 40%}
