"""MuJoCo as an engine. Importing this without the `mujoco` extra says how to install it."""

from rl_lab.physics.mujoco.engine import MujocoEngine

__all__ = ["MujocoEngine"]
