joint_dynamics:
  _target_: rl_lab.robots.randomisers.JointDynamics
  armature: 0.2
  damping: 0.2
