mass:
  _target_: rl_lab.envs.bullet.randomisers.Mass
  range: [0.8, 1.2]
