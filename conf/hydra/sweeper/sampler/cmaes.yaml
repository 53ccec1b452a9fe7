# A null leaves Optuna's own default.
_target_: optuna.samplers.CmaEsSampler
seed: null
x0: null
sigma0: null
independent_sampler: null
warn_independent_sampling: null
restart_strategy: null
inc_popsize: null
use_separable_cma: null
