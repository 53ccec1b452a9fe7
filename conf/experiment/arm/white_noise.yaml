# @package _global_
defaults:
  - override /algorithm/exploration@_global_.algorithm.exploration: policy
