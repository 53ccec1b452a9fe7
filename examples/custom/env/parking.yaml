_target_: my_lab.Parking
top_speed: 0.2
max_episode_steps: 20
