from rl_lab.robots.sensor import Sensor as Sensor
