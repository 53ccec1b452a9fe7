_target_: rl_lab.models.policies.ActionKindPolicy
hidden: [128, 128]
activation: relu
layer_norm: false
init: uniform
std: learned
fixed_std: null
