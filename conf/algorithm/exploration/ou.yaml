_target_: rl_lab.agents.exploration.OrnsteinUhlenbeck
theta: 0.15
sigma: 0.2
scale: {start: 1.0, end: 0.2, steps: 10_000, after: "${algorithm.warmup_steps}"}
