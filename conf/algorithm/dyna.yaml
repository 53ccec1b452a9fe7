defaults:
  - learner: auto_sac
  - /model/dynamics@_global_.model.dynamics: ensemble
  - _self_

agent: rl_lab.agents.dyna.DynaAgent
batch_size: 128
warmup_steps: auto
updates_per_step: auto
update_every: 8
init_lr_fraction: 0.25
real_ratio: 0.3
adaptive: true
critic_layer_norm: true
fit: {every: auto, batch_size: 128, optimizer: soap, lr: 1.0e-2, l2: 0.0, max_updates: 500, patience: 3}
rollout: {length: 5, per_step: auto, capacity: 50_000, start_noise: 0.5, action_noise: 0.1, max_disagreement: 10.0}
