# Follow a commanded velocity on two legs. It needs the `command` and `clock` sensors. A reward's weight is per second.
_target_: rl_lab.robots.tasks.FollowVelocity
forward: [-0.8, 0.8]
sideways: [-0.4, 0.4]
yaw_rate: [-0.8, 0.8]
leg_length: 0.825  # The G1's.
every: 5.0
standing: 0.1
gait_frequency: null
gait_phases: null
gait_duty: null
gait_at_rest: true
rewards:
  alive: {_target_: rl_lab.robots.terms.Alive, weight: 190.0}
  velocity: {_target_: rl_lab.robots.gait.VelocityError, weight: -600.0}
  yaw_rate: {_target_: rl_lab.robots.gait.YawRateError, weight: -300.0}
  swing_height: {_target_: rl_lab.robots.gait.SwingHeight, weight: -60.0, height: 0.07}
  gait_clock: {_target_: rl_lab.robots.gait.GaitClock, weight: 20.0}
  tilt: {_target_: rl_lab.robots.terms.Tilt, weight: -300.0}
  feet_together: {_target_: rl_lab.robots.gait.FeetTogether, weight: -60.0, width: 0.55}
  foot_twist: {_target_: rl_lab.robots.gait.FootTwist, weight: -60.0}
  action_change: {_target_: rl_lab.robots.terms.ActionChange, weight: -15.0}
endings:
  tilted: {_target_: rl_lab.robots.terms.Tilted, weight: -60.0, angle: 0.7}
  low: {_target_: rl_lab.robots.terms.Low, weight: -60.0, share: 0.7}
