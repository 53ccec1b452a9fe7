# @package _global_
# PyBullet's Panda pushes a cube to a goal, with hindsight. It takes other arms as `lift` does.
defaults:
  - override /env: urdf
  - override /env/engine: mujoco
  - override /env/task: sparse_push
  - override /env/action: cartesian
  - override /env/sensors: [hand_pose, hand_error, object_pose, goal]

steps: 60_000
log_every: 4000
eval:
  every: 20_000
  episodes: 20

env:
  name: panda
  num_envs: 32
  max_episode_steps: 50  # 5 s
  action:
    axes: [x, y, z]
    repeat: ${rl_lab.steps_in:0.1}  # 10 Hz
  camera: {distance: 2.1, yaw: 40.0, pitch: -25.0}
  robot:
    model: franka_panda/panda.urdf
  objects:
    cube: {box: auto, mass: null, spread: [0.0, 0.0], patch: 2.5, yaw: [-0.8, 0.8]}
  sensors:
    hand_pose: {channels: [x, y, z]}
    hand_error: {channels: [x, y, z]}
    object_pose: {from_hand: true, channels: [x, y, z, yaw, x_rate, y_rate]}
  task:
    rewards:
      # Hindsight has nothing to learn from until the hand meets the cube.
      approach: {_target_: rl_lab.robots.tasks.lift.NearObject, weight: 8.0, width: 4.0}

algorithm:
  gamma: 0.95
  updates_per_step: 0.5
  hindsight: {enabled: true}
