_target_: bench.RobotDriver
