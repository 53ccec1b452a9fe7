_target_: rl_lab.runtime.loggers.LocalLogger
