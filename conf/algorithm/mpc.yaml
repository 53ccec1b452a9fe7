# Plans each action in Dyna's model, guided by Dyna's learner. With updates_per_step=0 there is no guide.
defaults:
  - dyna
  - _self_
  - override /model/dynamics@_global_.model.dynamics: small_ensemble
  - override /algorithm/exploration@_global_.algorithm.exploration: policy

agent: rl_lab.agents.mpc.MPCAgent
# Planned steps start early, since they show the model the mistakes that a plan would make.
warmup_steps: 50
curious_steps: 200
fit: {every: 50, optimizer: adam, lr: 5.0e-3, max_updates: 1000, patience: 5}
rollout: {length: 25, capacity: 100_000}
plan: {horizon: 10, samples: 64, iterations: 2, elites: 8, temperature: 0.5, std: 1.0, correlation: 0.8}
