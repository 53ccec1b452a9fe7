# @package _global_
# `biped` with what a real robot has: noisy, late sensors, no velocity sensor, pushes and an uncertain body.
defaults:
  - biped
  - override /env/sensors: [motor_angle, motor_velocity, imu, projected_gravity, last_action, command, clock]
  - override /env/sensors@env.privileged: [reference_walk, base_velocity, projected_gravity, foot_contact]
  - override /env/randomisers:
      [mass, friction, strength, gains, payload, centre_of_mass, joint_friction, encoder_bias,
       latency, action_latency, pushes]

steps: 6_451_200

env:
  sensors:  # The history stands in for the velocity, and shows the delay and the load.
    motor_angle: {noise: 0.01, history: 3}
    motor_velocity: {noise: 0.5, history: 3}
    imu: {noise: 0.1, history: 3}
    projected_gravity: {noise: 0.03, history: 3}
    last_action: {history: 3}
  randomisers:  # A biped has no wide stance to absorb `sim2real`'s ranges.
    mass: {range: [0.9, 1.1]}
    strength: {range: [0.9, 1.1]}
    payload: {range: [0.0, 0.1]}
    centre_of_mass: {shift: 0.015}
    latency: {range: [0.0, 0.02]}
    pushes: {speed: 0.4}
