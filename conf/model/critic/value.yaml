_target_: rl_lab.models.critics.ValueCritic
hidden: [256, 256]
activation: relu
layer_norm: false
init: uniform
