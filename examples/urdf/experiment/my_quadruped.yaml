# @package _global_
# From the repository's root: rl-lab --config-dir examples/urdf experiment=my_quadruped
defaults:
  - override /env: urdf
  - override /env/task: walk
  - override /env/sensors: [proprio, foot_contact]
  - override /env/randomisers: [mass, friction]

env:
  urdf: examples/urdf/quadruped.urdf
  robot:
    joints: ["*_hip", "*_knee"]
    pose: {"*_hip": 0.6, "*_knee": -1.2}
    travel: 0.4
    fixed_base: false
    feet: ["*_shin"]
    motor: {kp: 15.0, kd: 0.4}
  sensors:
    motor_angle: {noise: 0.01, latency: 0.01}
  task:
    rewards:
      speed: {target: 0.6}
