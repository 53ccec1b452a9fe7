# @package _global_
# A robot on two legs walks at a commanded velocity. For your own, add env=urdf env.urdf=PATH or env=mjcf env.mjcf=PATH.
defaults:
  - override /algorithm: ppo
  - override /env: biped
  - override /env/engine: mujoco
  - override /env/task: biped
  - override /env/sensors: [motor_angle, motor_velocity, imu, projected_gravity, base_velocity, last_action, command, clock]
  - override /env/sensors@env.privileged: [reference_walk]
  - override /env/randomisers: [friction]

steps: 2_150_400
compile: false  # Physics takes most of the time.
log_every: 107_520
eval:
  every: 1_075_200
  episodes: 10

env:
  num_envs: 128
  max_episode_steps: 500  # 20 s
  robot:
    joints: legs
    other_joints: hold
    pose: bent_knees
    travel: 0.7
    motor:
      gains: guess
  action:
    repeat: ${rl_lab.steps_in:0.04}  # 25 Hz
    low_pass: null  # The clock sets the pace.
  curriculum:
    command_rate: 2  # Falls come at reversals, so training has more of them.
    simplified: {time_step: auto, feet_only: true}
  physics:
    friction: ${rl_lab.from_mjcf:friction,1.6}  # Times a link's usual 0.5: rubber soles.
  sensors:
    imu:
      channels: [roll_rate, pitch_rate, yaw_rate]

model:
  policy: {hidden: [128, 128], activation: elu, std: fixed, fixed_std: 0.1}
  critic: {hidden: [128, 128], activation: elu}

algorithm:
  symmetric: true
  guide: reference_walk  # From rewards alone, it first learns to stand still.
  gamma: 0.97
  gae_lambda: 0.9
  rollout_steps: 3072
  batch_size: 1024
  epochs: 3
  optimizer: soap
  lr: 1.0e-3
  final_lr_fraction: 0.05
  final_std_fraction: 0.4
