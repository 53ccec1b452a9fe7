_target_: rl_lab.models.gru.GruEncoder
features: 64
sequence_length: 16
