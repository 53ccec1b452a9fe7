# @package _global_
defaults:
  - override /env: a1
  - override /env/sensors: [motor_angle]
  - override /algorithm: ddpg
  - override /algorithm/exploration: fading
  - override /model/policy: sine

algorithm: {_target_: mine.Thrifty, effort: 0.02}
env:
  sensors:
    altimeter: {_target_: mine.Altimeter, offset: 0.02, noise: 0.005}
    gyro: {_target_: rl_lab.envs.bullet.sensors.Imu, channels: [roll_rate, pitch_rate]}
  task:
    rewards:
      height: {_target_: mine.Height, weight: 2.0}
      torque: {_target_: rl_lab.envs.bullet.terms.Torque, weight: -0.01}
    endings:
      strayed: {_target_: mine.Strayed, weight: -1.0}
