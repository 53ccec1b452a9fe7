_target_: rl_lab.agents.exploration.EpsilonGreedy
epsilon: {start: 1.0, end: 0.05, steps: 5000, after: 0}
