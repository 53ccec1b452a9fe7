friction:
  _target_: rl_lab.robots.randomisers.Friction
  range: [0.75, 1.25]
