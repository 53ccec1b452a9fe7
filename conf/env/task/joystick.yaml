# Follow a commanded velocity at a trot. It needs the `command` and `clock` sensors. A reward's weight is per second.
_target_: rl_lab.robots.tasks.FollowVelocity
forward: [-1.0, 1.0]
sideways: [-0.5, 0.5]
yaw_rate: [-1.0, 1.0]
every: 5.0
standing: 0.1
gait_frequency: null
gait_phases: null
gait_duty: null
rewards:
  alive: {_target_: rl_lab.robots.terms.Alive, weight: 30.0}
  velocity: {_target_: rl_lab.robots.terms.TrackVelocity, weight: 80.0, width: 0.45}
  yaw_rate: {_target_: rl_lab.robots.terms.TrackYawRate, weight: 40.0, width: 0.5}
  swing_height: {_target_: rl_lab.robots.gait.SwingHeight, weight: -100.0, height: 0.13}
  gait_clock: {_target_: rl_lab.robots.gait.GaitClock, weight: 20.0}
  tilt: {_target_: rl_lab.robots.terms.Tilt, weight: -400.0}
  base_height: {_target_: rl_lab.robots.gait.BaseHeight, weight: -400.0, share: 1.0}
  pose: {_target_: rl_lab.robots.gait.Pose, weight: -40.0}
  motion_at_rest: {_target_: rl_lab.robots.gait.MotionAtRest, weight: -60.0}
  action_at_rest: {_target_: rl_lab.robots.gait.ActionAtRest, weight: -100.0}
  action_change: {_target_: rl_lab.robots.terms.ActionChange, weight: -25.0}
  body_contacts: {_target_: rl_lab.robots.terms.BodyContacts, weight: -2.0}
endings:
  tilted: {_target_: rl_lab.robots.terms.Tilted, weight: -40.0, angle: 1.0}
  trunk: {_target_: rl_lab.robots.gait.TrunkContact, weight: -40.0}
