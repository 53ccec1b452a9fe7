_target_: rl_lab.models.dynamics.Dynamics
hidden: [128, 128, 128]
outcome_hidden: [128, 64]
activation: silu
layer_norm: false
init: xavier
members: 1
elites: 1
probabilistic: false
target: delta
reward: null
termination: null
