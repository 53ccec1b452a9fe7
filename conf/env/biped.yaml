# A small humanoid of our own: 10 kg, with six joints in each leg. `experiment=biped` teaches it to walk.
defaults:
  - urdf
  - _self_

robot:
  model: biped.urdf
