start:
  _target_: rl_lab.robots.randomisers.StartingState
  joints: 0.5
  tilt: 0.1
  speed: 0.3
