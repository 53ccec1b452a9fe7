from rl_lab.robots.motors import *  # noqa: F403
