"""A robot learns: PPO, with the joystick recipe's settings, gets the A1 to walk forwards."""

from lab_kit import rows

from rl_lab import train

RUN = [
    *("experiment=joystick", "env/task=walk", "~env.curriculum", "env/sensors=[proprio]"),
    *("env/randomisers=[]", "env.num_envs=64", "env.max_episode_steps=125"),
    *("algorithm.rollout_steps=1024", "algorithm.batch_size=256"),
    *("algorithm.final_lr_fraction=0.3", "algorithm.final_std_fraction=1"),
    *("steps=40960", "log_every=20480", "eval.episodes=1", "seed=0", "threads=1", "device=cpu"),
]


def test_the_a1_learns_to_walk(here):
    """In an episode of 5 s, standing still covers no distance. Seeds 0 to 5 cover 1.25 to 1.7 m.

    These are training's episodes: so early, some seeds' policies stand still without their noise.
    """
    assert rows(train(RUN))[-1]["rollout/distance"] > 0.7
