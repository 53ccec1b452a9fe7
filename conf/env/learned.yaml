# Another run's learned model: rl-lab env=learned env.run=RUN
_target_: rl_lab.app.runs.load.learned_env
run: ???
