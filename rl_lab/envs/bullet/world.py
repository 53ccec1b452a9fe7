"""One physics client with a ground plane."""

import functools
import os
import sys
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pybullet_data
from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.core.settings import NonNegative
from rl_lab.envs.quiet import quiet

with quiet():
    import pybullet as pybullet

DATA = Path(pybullet_data.getDataPath())
GROUND_REACH = 1000.0


@dataclass(frozen=True, kw_only=True)
class Physics:
    """The simulator's settings.

    time_step: Seconds in one physics step.
    iterations: Most passes of the constraint solver in a step.
    gravity: Downward acceleration in m/s².
    friction: The ground's coefficient. PyBullet multiplies it by that of the touching link.
    """

    time_step: Annotated[float, Field(ge=1e-5, le=0.05)] = 0.005
    iterations: Annotated[int, Field(ge=1, le=1000)] = 30
    gravity: NonNegative = 9.81
    friction: NonNegative = 1.0


class Client:
    """PyBullet's functions, bound to a connection of their own."""

    def __init__(self, window: bool = False) -> None:
        if window and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise UserError("render_mode=human: there is no display. Record a video (rgb_array) instead.")
        with quiet():
            self._id = pybullet.connect(pybullet.GUI if window else pybullet.DIRECT)
        if self._id < 0:
            raise UserError("PyBullet refused a connection: a process can hold one window and 1,024 clients.")
        self._disconnect = weakref.finalize(self, _disconnect, self._id)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if not self._disconnect.alive:
            raise RuntimeError("This environment is closed.")
        bound = vars(self)[name] = functools.partial(getattr(pybullet, name), physicsClientId=self._id)
        return bound

    def close(self) -> None:
        """Disconnect, once. PyBullet hands the id to the next client, so no bound function may outlive it."""
        self._disconnect()
        for name in [name for name in vars(self) if not name.startswith("_")]:
            delattr(self, name)


def _disconnect(client: int) -> None:
    if pybullet.isConnected(physicsClientId=client):  # The user may have closed the window.
        pybullet.disconnect(physicsClientId=client)


class World:
    """Flat ground at height zero."""

    def __init__(self, physics: Physics, window: bool = False) -> None:
        self.physics = physics
        self.client = Client(window)
        self.client.setGravity(0, 0, -physics.gravity)
        # Sorted pairs keep the solver's order, and so its rounding, independent of earlier episodes.
        self.client.setPhysicsEngineParameter(
            fixedTimeStep=physics.time_step,
            numSolverIterations=physics.iterations,
            deterministicOverlappingPairs=1,
        )
        # A slab, since flat feet that slide on PyBullet's endless plane bounce.
        slab = self.client.createCollisionShape(
            pybullet.GEOM_BOX, halfExtents=(GROUND_REACH, GROUND_REACH, 5)
        )
        with quiet():
            tiles = self.client.createVisualShape(
                pybullet.GEOM_MESH, fileName=str(DATA / "plane100.obj"), visualFramePosition=(0, 0, 5)
            )
        self.ground: int = self.client.createMultiBody(0, slab, tiles, basePosition=(0, 0, -5))
        self.set_friction(physics.friction)

    def set_friction(self, coefficient: float) -> None:
        self.client.changeDynamics(self.ground, -1, lateralFriction=coefficient)
