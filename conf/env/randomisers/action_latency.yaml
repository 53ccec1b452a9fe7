action_latency:
  _target_: rl_lab.robots.randomisers.ActionLatency
  range: [0.0, 0.02]
