# @package hydra
# rl_lab.unique makes a label safe for a folder's name, and adds a random suffix.
run:
  dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}_${rl_lab.unique:${name}}
sweep:
  dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}_${rl_lab.unique:${oc.select:hydra.runtime.choices.experiment,sweep}}
  subdir: ${hydra.job.id}  # The swept values, such as algorithm-ddpg_seed-0.
