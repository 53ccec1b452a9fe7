agent: rl_lab.agents.off_policy.OffPolicyAgent
gamma: 0.99
batch_size: 256
warmup_steps: 1000
updates_per_step: 1
update_every: 32
n_step: 1
final_lr_fraction: 1.0
replay_capacity: null
prioritized:
  enabled: false
  alpha: 0.6
  beta: 0.4
  epsilon: 1.0e-6
hindsight:
  enabled: false
  share: 0.8
