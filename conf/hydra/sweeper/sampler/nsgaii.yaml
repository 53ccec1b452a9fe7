# A null leaves Optuna's own default.
_target_: optuna.samplers.NSGAIISampler
seed: null
population_size: null
mutation_prob: null
crossover_prob: null
swapping_prob: null
