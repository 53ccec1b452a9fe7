latency:
  _target_: rl_lab.envs.bullet.randomisers.Latency
  range: [0.0, 0.04]
