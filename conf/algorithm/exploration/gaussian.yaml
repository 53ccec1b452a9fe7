_target_: rl_lab.agents.exploration.GaussianNoise
std: 0.1
