# @package _global_
model:
  policy: {layer_norm: false}
