defaults:
  - flaws/ideal@camera
  - _self_

camera:
  _target_: rl_lab.robots.camera.CameraSensor
  link: null
  position: [0.0, 0.0, 0.0]
  rpy: [0.0, 0.0, 0.0]
  width: 64
  height: 64
  field_of_view: 1.0
  meshes: false
  show_goal: true
