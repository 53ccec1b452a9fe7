from rl_lab.robots.randomisers import *  # noqa: F403
