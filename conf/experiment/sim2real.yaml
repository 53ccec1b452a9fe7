# @package _global_
# `joystick` with what a real robot has: noisy, late sensors, no velocity sensor, pushes and an uncertain body.
defaults:
  - joystick
  - override /env/sensors: [motor_angle, motor_velocity, imu, projected_gravity, last_action, command, clock]
  - override /env/sensors@env.privileged: [base_velocity, projected_gravity, foot_contact]
  - override /env/randomisers:
      [mass, friction, strength, gains, payload, centre_of_mass, joint_friction, encoder_bias,
       latency, action_latency, pushes, start]

steps: 1_024_000

env:
  sensors:  # The history stands in for the velocity, and shows the delay and the load.
    motor_angle: {noise: 0.01, history: 3}
    motor_velocity: {noise: 0.5, history: 3}
    imu: {noise: 0.1, history: 3}
    projected_gravity: {noise: 0.03, history: 3}
    last_action: {history: 3}
