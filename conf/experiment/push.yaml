# @package _global_
# PyBullet's Panda pushes a cube to a goal, from a sparse reward, with hindsight.
defaults:
  - override /env: urdf
  - override /env/engine: mujoco
  - override /env/task: sparse_push
  - override /env/action: velocity
  - override /env/sensors: [motor_angle, motor_velocity, object_pose, goal]

steps: 400_000
log_every: 20_000
eval:
  every: 50_000
  episodes: 20

env:
  name: panda
  num_envs: 32
  max_episode_steps: 100  # 5 s
  action: {low_pass: null}
  camera: {distance: 2.6, yaw: 50.0, pitch: -30.0}
  robot:
    model: franka_panda/panda.urdf
    inertia_from_file: false
    # The arm lies level with its hand pointing down, so that two joints sweep the table. Friction brakes the rest.
    joints: [panda_joint1, panda_joint4]
    pose: {panda_joint1: -1.0, "panda_joint[236]": 1.571, panda_joint4: -2.1, panda_joint5: -1.571, "*finger*": 0.0}
    joint_friction: {"panda_joint[23567]": 200.0, panda_finger_joint1: 200.0}
    height: -0.105  # The ground is the table's top.
    max_speed: 1.0
  objects:
    cube: {position: [0.5, 0.0], spread: [0.05, 0.05], yaw: [-0.8, 0.8]}
  sensors:
    object_pose: {link: panda_grasptarget, channels: [x, y, yaw, x_rate, y_rate]}

algorithm:
  gamma: 0.96
  updates_per_step: 0.25
  batch_size: 256
  replay_capacity: 400_000
  hindsight: {enabled: true}
