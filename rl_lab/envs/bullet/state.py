from rl_lab.robots.state import *  # noqa: F403
