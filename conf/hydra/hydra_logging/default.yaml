# Hydra leaves logging alone: rl-lab writes to the terminal and to each run's train.log.
version: 1
root: null
disable_existing_loggers: false
