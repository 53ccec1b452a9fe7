latency:
  _target_: rl_lab.robots.randomisers.Latency
  range: [0.0, 0.04]
