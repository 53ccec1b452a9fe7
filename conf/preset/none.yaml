# @package _global_
# No tuned values: the algorithm's own defaults.
