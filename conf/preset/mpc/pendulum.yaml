# @package _global_
steps: 1000
log_every: 200
