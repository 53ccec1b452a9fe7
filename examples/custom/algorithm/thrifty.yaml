defaults:
  - /algorithm/ddpg@_here_
  - _self_

_target_: my_lab.ThriftyDDPG
effort: 0.01
