mass:
  _target_: rl_lab.robots.randomisers.Mass
  range: [0.8, 1.2]
