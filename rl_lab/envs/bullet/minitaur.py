from rl_lab.robots.minitaur import *  # noqa: F403
