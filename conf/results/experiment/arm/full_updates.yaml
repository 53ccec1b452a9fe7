# @package _global_
algorithm:
  batch_size: 256
  policy_delay: 1
  updates_per_step: 1
