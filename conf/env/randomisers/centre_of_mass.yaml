centre_of_mass:
  _target_: rl_lab.robots.randomisers.CentreOfMass
  shift: 0.04
