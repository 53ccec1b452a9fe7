# @package _global_
algorithm:
  final_lr_fraction: 1.0
