payload:
  _target_: rl_lab.robots.randomisers.Payload
  range: [0.0, 0.2]
