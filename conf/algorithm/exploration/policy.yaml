_target_: rl_lab.agents.exploration.Exploration
