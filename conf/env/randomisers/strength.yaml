strength:
  _target_: rl_lab.envs.bullet.randomisers.Strength
  range: [0.8, 1.2]
