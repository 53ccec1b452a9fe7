# Follow a commanded velocity, which the `command` sensor shows. A reward's weight is per second.
_target_: rl_lab.robots.tasks.FollowVelocity
forward: [-0.3, 0.8]
sideways: [-0.2, 0.2]
yaw_rate: [-0.6, 0.6]
every: 5.0
rewards:
  velocity: {_target_: rl_lab.robots.terms.TrackVelocity, weight: 20.0, width: 0.4}
  yaw_rate: {_target_: rl_lab.robots.terms.TrackYawRate, weight: 8.0, width: 0.7}
  tilt: {_target_: rl_lab.robots.terms.Tilt, weight: -60.0}
  bounce: {_target_: rl_lab.robots.terms.VerticalSpeed, weight: -10.0}
  action_change: {_target_: rl_lab.robots.terms.ActionChange, weight: -4.0}
  body_contacts: {_target_: rl_lab.robots.terms.BodyContacts, weight: -2.0}
  foot_slip: {_target_: rl_lab.robots.terms.FootSlip, weight: -3.0}
endings:
  tilted: {_target_: rl_lab.robots.terms.Tilted, weight: -10.0, angle: 0.55}
  low: {_target_: rl_lab.robots.terms.Low, weight: -10.0, height: null}
