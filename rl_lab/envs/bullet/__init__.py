"""Robots on PyBullet: the world, bodies, motors, sensors, tasks and randomisers."""
