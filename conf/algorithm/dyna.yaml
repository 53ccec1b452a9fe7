defaults:
  - learner: lean_sac
  - /model/dynamics@_global_.model.dynamics: ensemble
  - _self_

agent: rl_lab.agents.dyna.DynaAgent
gamma: 0.98
batch_size: 128
warmup_steps: 500
updates_per_step: 5
update_every: 8
real_ratio: 0.1
adaptive: true
fit: {every: 250, batch_size: 128, lr: 3.0e-3, l2: 0.0, max_updates: 1000, patience: 5}
rollout: {length: 10, per_step: 40, capacity: 100_000, start_noise: 0.0, action_noise: 0.1, max_disagreement: 2.0}
