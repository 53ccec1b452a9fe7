from rl_lab.robots.terms import *  # noqa: F403
