# @package _global_
steps: 2000
log_every: 200

env:
  _target_: real_pendulum.RealPendulum
  real: true
  max_episode_steps: 200
