_target_: rl_lab.models.policies.GreedyPolicy
hidden: ${model.critic.hidden}
activation: relu
layer_norm: ${oc.select:algorithm.critic_layer_norm,false}
init: uniform
dueling: true
