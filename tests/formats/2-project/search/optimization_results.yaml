name: optuna
best_params:
  algorithm.actor_lr: 0.00042246380742484593
  algorithm.critic_lr: 0.0008996299860535253
  algorithm.gamma: 0.98
  algorithm.n_step: 3
  algorithm.tau: 0.008179950311152085
best_value: -109.10343223460306
