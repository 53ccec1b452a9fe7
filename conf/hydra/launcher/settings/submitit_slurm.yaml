# Applies under hydra/launcher=submitit_slurm.
timeout_min: 240
cpus_per_task: 1
mem_gb: 4
signal_delay_s: 120  # A job is warned this long before its limit. It saves, and is requeued.
max_num_timeout: 100
