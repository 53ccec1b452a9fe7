defaults:
  - sampler: tpe
  - _self_

_target_: rl_lab.app.hydra.optuna_sweeper.OptunaSweeper
params: null  # KEY: a choice, range or interval, as on the command line.
custom_search_space: null  # The dotted name of a function of the config and an Optuna trial.
metric: eval/mean_reward
direction: maximize
n_trials: 30
n_jobs: 2  # Trials handed to the launcher at once, each with all its seeds.
max_failure_rate: 1.0  # The search stops if a larger share of those fails.
storage: null  # A database's URL, in place of study.db in the sweep's folder.
study_name: null

# At the end, this many of the best trials, and the untuned default, each train on this many fresh seeds.
final:
  trials: 3
  seeds: 5
