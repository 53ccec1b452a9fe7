# A small humanoid of our own: 10 kg, with six joints in each leg. `experiment=biped` teaches it to walk.
defaults:
  - urdf
  - _self_

max_episode_steps: 200  # 10 s
robot:
  model: biped.urdf
