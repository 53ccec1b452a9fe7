_target_: rl_lab.envs.gym.make
id: ???
name: ${.id}
kwargs: {}
