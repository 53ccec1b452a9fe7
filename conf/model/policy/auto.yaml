_target_: rl_lab.models.policies.ActionKindPolicy
hidden: [256, 256]
activation: relu
layer_norm: false
init: uniform
std: learned
fixed_std: null
