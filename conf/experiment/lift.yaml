# @package _global_
# PyBullet's Panda grasps a cube and lifts it. For your own arm, add env.urdf=PATH, or env=mjcf env.mjcf=PATH.
defaults:
  - override /env: urdf
  - override /env/engine: mujoco
  - override /env/task: lift
  - override /env/action: cartesian
  - override /env/sensors: [hand_pose, hand_error, finger_contact, command]

log_every: 2000
eval:
  every: 10_000
  episodes: 20

env:
  name: lift
  num_envs: 32
  max_episode_steps: 40  # 4 s
  action:
    repeat: ${rl_lab.steps_in:0.1}  # 10 Hz
  camera: {distance: 2.1, yaw: 40.0, pitch: -25.0}
  robot:
    model: franka_panda/panda.urdf
  sensors:
    hand_pose: {channels: [x, y, z, yaw, opening]}
    hand_error: {channels: [x, y, z, yaw, opening]}
