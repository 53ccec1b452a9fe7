_target_: rl_lab.models.critics.ValueCritic
hidden: [128, 128]
activation: relu
layer_norm: false
init: uniform
