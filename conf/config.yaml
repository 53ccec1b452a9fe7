defaults:
  - _self_
  - algorithm: auto_sac
  - model/preprocessor: null
  - env: pendulum
  - logger: local
  - optional preset: ${algorithm}
  - search: null
  - experiment: null

name: ${env.name}-${hydra:runtime.choices.algorithm}
seed: 0
steps: 100_000
device: auto
threads: auto
compile: auto
precision: auto
log_every: 1000
init: null
teacher: null

eval:
  every: 10_000
  episodes: 10
  video_seconds: 0

checkpoint:
  every: auto

data:
  path: null
  share: null
  updates: null
  # +data.columns.time=NAME names a log's column; +data.strict=false takes a log that disagrees with the env.

env:
  name: ${hydra:runtime.choices.env}
  num_envs: 1
  workers: 0
  repeat: null
  max_episode_steps: null
  wrappers: {}
  action:
    dtype: null
    bounds: null
  real: false
  safety: {range: 0.8, change: 0.1, rest: null, timeout: 2.0, reset_timeout: 30.0, close_timeout: 10.0, late: 0.01}

model:
  normalize_observations: true
