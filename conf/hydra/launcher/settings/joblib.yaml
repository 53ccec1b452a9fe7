# Applies under hydra/launcher=joblib.
n_jobs: -1  # One job a core.
batch_size: 1  # Or one worker could be left with several jobs while another has none.
