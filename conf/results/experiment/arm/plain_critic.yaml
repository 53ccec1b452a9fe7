# @package _global_
defaults:
  - override /model/critic@_global_.model.critic: twin_q
