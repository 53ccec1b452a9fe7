# @package _global_
defaults:
  - hopper
