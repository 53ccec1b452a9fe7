# @package _global_
algorithm:
  batch_size: 256
  policy_delay: 1
