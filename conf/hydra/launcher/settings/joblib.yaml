# Applies under hydra/launcher=joblib.
n_jobs: -1  # As many as the cores and the memory allow.
batch_size: 1  # Or one worker could be left with several jobs while another has none.
