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
n_step: 1  # Longer sums hold the rewards of older policies, which ties it to their gait.
tau: 0.03
actor_lr: 2.0e-3
critic_lr: 4.0e-3
final_lr_fraction: 0.03
temperature: auto
entropy_per_action: -0.75
quantile_threshold: 10.0  # For model.critic.quantiles above 1, which take the place of the bins.
# Short-sighted and bold, it finds a gait. Far-sighted and cautious, it then learns not to fall.
gamma: {start: auto, end: auto, after: 0, steps: 70%}
# Full pessimism would add up over the horizon, and wipe out small values.
pessimism: {start: 0.0, end: 0.3, after: 50%, steps: 40%}
# A robot that flips would fill replay with life on its back, and learn that first.
episode_share: {start: 0.05, end: 1.0, after: auto, steps: 30%}
