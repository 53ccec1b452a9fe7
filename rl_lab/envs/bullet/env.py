from rl_lab.envs.robots import RobotEnv as RobotEnv
