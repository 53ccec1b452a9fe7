# @package env
# Grasp a cube and hold it up. The `command` sensor shows where it is. A reward's weight is per second.
hand:
  over_table: true
objects:
  cube: {box: auto, mass: null, friction: 1.0, position: null, patch: 6.0, yaw: [-3.1416, 3.1416]}
task:
  _target_: rl_lab.robots.tasks.lift.Lift
  object: null
  height: 2.0
  seconds: 1.0
  rewards:
    approach: {_target_: rl_lab.robots.tasks.lift.NearObject, weight: 5.0, width: 5.0}
    arrive: {_target_: rl_lab.robots.tasks.lift.NearObject, weight: 5.0, width: 1.0}
    aligned: {_target_: rl_lab.robots.tasks.lift.Aligned, weight: 2.0}
    closing: {_target_: rl_lab.robots.tasks.lift.Closing, weight: 5.0}
    grasped: {_target_: rl_lab.robots.tasks.lift.Grasped, weight: 5.0}
    raised: {_target_: rl_lab.robots.tasks.lift.Raised, weight: 20.0}
    held: {_target_: rl_lab.robots.tasks.lift.Held, weight: 10.0}
  endings: {}
