pushes:
  _target_: rl_lab.robots.randomisers.Pushes
  speed: 0.5
  every: 4.0
