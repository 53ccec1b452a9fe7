# Plans each action in a learned model. The learner trains, and guides it, only if updates_per_step is above 0.
defaults:
  - learner: lean_sac
  - /model/dynamics@_global_.model.dynamics: small_ensemble
  - _self_
  - override /algorithm/exploration@_global_.algorithm.exploration: policy

agent: rl_lab.agents.mpc.MPCAgent
gamma: 0.99
warmup_steps: 200
curious_steps: 700
updates_per_step: 0
update_every: 8
real_ratio: 0.1
adaptive: true
fit: {every: 100, batch_size: 128, lr: 5.0e-3, l2: 0.0, max_updates: 1000, patience: 5}
rollout: {length: 10, per_step: 40, capacity: 100_000, start_noise: 0.0, action_noise: 0.1, max_disagreement: 2.0}
plan: {horizon: 20, samples: 64, iterations: 2, elites: 8, temperature: 0.5, std: 1.0, correlation: 0.8}
