# @package _global_
# A quadruped trots at a commanded velocity. For your own, add env=urdf env.urdf=PATH, or env=mjcf env.mjcf=PATH.
defaults:
  - override /algorithm: ppo
  - override /env: a1
  - override /env/engine: mujoco
  - override /env/task: joystick
  - override /env/sensors: [motor_angle, motor_velocity, imu, projected_gravity, base_velocity, last_action, command, clock]
  - override /env/randomisers: [mass, friction]

steps: 614_400
compile: false  # Physics takes most of the time.
log_every: 20_480
eval:
  every: 204_800
  episodes: 10

env:
  num_envs: 128
  max_episode_steps: 500  # 20 s
  action:
    repeat: ${rl_lab.steps_in:0.04}  # 25 Hz
    scale: 1.5
    low_pass: null  # The clock sets the pace.
  curriculum:
    command_rate: 3  # Falls come at stops and reversals, so training has more of them.
  physics:
    friction: ${rl_lab.from_mjcf:friction,1.6}  # Times a link's usual 0.5: rubber feet.
  sensors:
    imu:
      channels: [roll_rate, pitch_rate, yaw_rate]

model:
  policy: {hidden: [128, 128], activation: elu, std: fixed, fixed_std: 0.25}
  critic: {hidden: [128, 128], activation: elu}

algorithm:
  gamma: 0.94
  gae_lambda: 0.8
  rollout_steps: 2048
  batch_size: 512
  epochs: 5
  lr: 1.2e-3
  final_lr_fraction: 0.05
  final_std_fraction: 0.35  # Under strong noise, a shiver at rest would cost nothing.
