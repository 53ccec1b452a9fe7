_target_: rl_lab.models.encoders.SharedEncoder
hidden: [256]
activation: relu
layer_norm: false
init: uniform
features: 256
