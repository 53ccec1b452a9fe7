# @package _global_
algorithm:
  pessimism: 1.0
