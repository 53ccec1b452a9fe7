# The Minitaur's task: run along the world's x axis. A reward's weight is per second.
_target_: rl_lab.robots.tasks.Walk
rewards:
  speed: {_target_: rl_lab.robots.terms.ForwardSpeed, weight: 20.0, target: 2.5}
  heading: {_target_: rl_lab.robots.terms.Heading, weight: -5.0}
  tilt: {_target_: rl_lab.robots.terms.Tilt, weight: -60.0}
  power: {_target_: rl_lab.robots.terms.Power, weight: -0.01}
  action_change: {_target_: rl_lab.robots.terms.ActionChange, weight: -4.0}
  foot_slip: {_target_: rl_lab.robots.terms.FootSlip, weight: -1.0}
endings:
  tilted: {_target_: rl_lab.robots.terms.Tilted, weight: 0.0, angle: 0.55}
  low: {_target_: rl_lab.robots.terms.Low, weight: 0.0, height: 0.13}
