# @package _global_
# The default algorithm and lean_sac on the packaged robots.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: minitaur,a1
      algorithm: brisk_sac,lean_sac
      seed: 11,12,13
