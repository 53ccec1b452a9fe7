gains:
  _target_: rl_lab.robots.randomisers.Gains
  kp: [0.9, 1.1]
  kd: [0.9, 1.1]
