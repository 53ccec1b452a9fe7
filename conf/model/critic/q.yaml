_target_: rl_lab.models.critics.QCritic
hidden: [256, 256]
activation: relu
layer_norm: false
init: uniform
members: 1
