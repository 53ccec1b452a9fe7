_target_: rl_lab.models.critics.QCritic
hidden: [128, 128]
activation: relu
layer_norm: ${oc.select:algorithm.critic_layer_norm,false}
init: uniform
members: 1
quantiles: 1
