# @package _global_
defaults:
  - _self_
  - optional mpc: ${env}

# Every step is planned, in an evaluation too, so there are few of both, and compiling always pays.
steps: 10_000
compile: true
eval:
  every: 10_000
