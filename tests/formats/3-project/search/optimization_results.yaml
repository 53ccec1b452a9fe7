name: optuna
best: default
best_params:
  algorithm.actor_lr: 0.002
  algorithm.critic_lr: 0.004
  algorithm.tau: 0.03
  algorithm.n_step: 1
best_value: -109.63574699138888
beats_default: false
verdict: The search is not shown to beat the default. These seeds do not separate
  default from trial-0000. default leads. Mean return is -110 against -110, a gap
  of 0.226. One seed cannot show what is chance, which would put each of 2 equal groups
  in the lead in 50% of sweeps. About 2 more seeds each would find a large gap.
fresh_seeds:
  default:
  - -109.63574699138888
  trial-0000:
  - -109.86187215911194
