# @package _global_
model:
  critic: {bins: null}
