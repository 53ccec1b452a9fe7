# No tuned values: the algorithm's own defaults.
