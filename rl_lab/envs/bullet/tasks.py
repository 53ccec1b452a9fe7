from rl_lab.robots.tasks import *  # noqa: F403
