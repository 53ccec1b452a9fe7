_target_: rl_lab.agents.exploration.CorrelatedSampling
correlation: 0.7
