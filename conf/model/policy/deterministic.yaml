_target_: rl_lab.models.policies.DeterministicPolicy
hidden: [128, 128]
activation: relu
layer_norm: ${oc.select:algorithm.exploration.layer_norm,false}
init: uniform
