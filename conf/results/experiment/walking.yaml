# @package _global_
# brisk_sac and lean_sac on the packaged robots.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: minitaur,a1
      algorithm: brisk_sac,lean_sac
      seed: 11,12,13
