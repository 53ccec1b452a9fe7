_target_: rl_lab.envs.dmc.ControlSuite
id: ???
name: ${.id}
camera: null
