_target_: rl_lab.envs.torchrl.make
factory: ???
name: ${.factory}
kwargs: {}
