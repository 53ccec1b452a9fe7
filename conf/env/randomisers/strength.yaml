strength:
  _target_: rl_lab.robots.randomisers.Strength
  range: [0.8, 1.2]
