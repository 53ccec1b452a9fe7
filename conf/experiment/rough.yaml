# @package _global_
# `joystick` on bumps, slopes and stairs, with a scan of the ground around each foot.
defaults:
  - joystick
  - override /env/terrain: mixed
  - override /env/sensors:
      [motor_angle, motor_velocity, imu, projected_gravity, base_velocity, last_action, command, clock, height_scan]

steps: 4_915_200
log_every: 102_400
eval:
  every: 819_200

env:
  terrain:
    odds: {steps: 4}  # They are much the hardest.
  curriculum:
    terrain: {levels: 4, promote: 0.75, demote: 1.0}
  physics:
    time_step: ${rl_lab.from_mjcf:time_step,0.01}  # Twice the usual, to halve the time in physics.
  action:
    scale: 2.0  # Enough to lift a foot onto a step.
  sensors:
    height_scan: {around: feet, rows: 3, columns: 3, length: 0.45, width: 0.3}
  task:
    rewards:
      swing_height: {height: 0.16}
      tilt: {weight: -200.0}
      action_at_rest: null  # The rest pose does not stand on stairs.
    endings:
      tilted: {weight: -120.0}
      trunk: {weight: -120.0}

model:
  policy: {fixed_std: 0.19}

algorithm:
  gamma: 0.95
  rollout_steps: 4096
  batch_size: 1024
  lr: 9.0e-4
  final_std_fraction: 0.4
