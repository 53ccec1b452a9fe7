"""Robots in NumPy: their files, motors, sensors and tasks. Nothing here knows an engine."""
