# @package _global_
algorithm:
  optimizer: adam
