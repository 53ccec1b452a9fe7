_target_: rl_lab.agents.exploration.ParameterNoise
distance: 0.2
initial_std: 0.05
adaptation: 1.05
layer_norm: true
