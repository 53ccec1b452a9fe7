"""PyBullet as an engine, and as the renderer of any engine's state."""

from rl_lab.physics.bullet.engine import BulletEngine
from rl_lab.physics.bullet.viewer import Viewer

__all__ = ["BulletEngine", "Viewer"]
