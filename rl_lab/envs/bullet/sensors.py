from rl_lab.robots.sensors import *  # noqa: F403
