"""The released import path of what is now in `rl_lab.robots`."""

from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sensors.suite import AmbiguousDtypeError, SensorSuite, UnsupportedConversionError

__all__ = ["AmbiguousDtypeError", "Sensor", "SensorSuite", "UnsupportedConversionError"]
