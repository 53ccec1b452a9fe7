# @package _global_
model:
  preprocessor:
    _target_: rl_lab.models.gru.GruEncoder
    features: 64
    sequence_length: 16

algorithm:
  batch_size: 256 # Sixteen sequences. An update of fewer takes nearly as long.
