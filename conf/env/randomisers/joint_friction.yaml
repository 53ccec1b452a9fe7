joint_friction:
  _target_: rl_lab.robots.randomisers.JointFriction
  range: [0.0, 0.01]
