from rl_lab.robots.robot import *  # noqa: F403
