# Applies under hydra/sweeper=optuna. With no `storage`, the study is study.db in the sweep's folder.
direction: maximize
n_trials: 30
n_jobs: 2  # Trials handed to the launcher at once.
max_failure_rate: 1.0
