friction:
  _target_: rl_lab.envs.bullet.randomisers.Friction
  range: [0.75, 1.25]
