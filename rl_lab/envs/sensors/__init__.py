"""Sensors, their flaws, and how a list of them becomes an observation. No simulator is involved."""

from rl_lab.envs.sensors.sensor import Sensor
from rl_lab.envs.sensors.suite import AmbiguousDtypeError, SensorSuite, UnsupportedConversionError

__all__ = ["AmbiguousDtypeError", "Sensor", "SensorSuite", "UnsupportedConversionError"]
