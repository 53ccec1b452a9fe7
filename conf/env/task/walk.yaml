# Walk along the world's x axis. A reward's weight is per second.
_target_: rl_lab.robots.tasks.Walk
rewards:
  speed: {_target_: rl_lab.robots.terms.ForwardSpeed, weight: 20.0, target: 0.8}
  alive: {_target_: rl_lab.robots.terms.Alive, weight: 5.0}
  heading: {_target_: rl_lab.robots.terms.Heading, weight: -5.0}
  tilt: {_target_: rl_lab.robots.terms.Tilt, weight: -60.0}
  bounce: {_target_: rl_lab.robots.terms.VerticalSpeed, weight: -10.0}
  action_change: {_target_: rl_lab.robots.terms.ActionChange, weight: -4.0}
  body_contacts: {_target_: rl_lab.robots.terms.BodyContacts, weight: -2.0}
  foot_slip: {_target_: rl_lab.robots.terms.FootSlip, weight: -3.0}
endings:
  tilted: {_target_: rl_lab.robots.terms.Tilted, weight: -10.0, angle: 0.55}
  low: {_target_: rl_lab.robots.terms.Low, weight: -10.0, height: null}
