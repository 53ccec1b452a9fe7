"""A connection to PyBullet."""

import functools
import os
import sys
import weakref
from typing import Any

from rl_lab.core.errors import UserError
from rl_lab.core.system.quiet import quiet

with quiet():
    import pybullet as pybullet

BASE = -1
"""PyBullet's index for the base. Any link's is its index in the description, less one."""
MAX_CLIENTS = 1024
ZERO, UPRIGHT = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)
UNLIMITED = 1e12


class Client:
    """PyBullet's functions, bound to a connection of their own."""

    def __init__(self, window: bool = False) -> None:
        if window and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise UserError("render_mode=human: there is no display. Record a video (rgb_array) instead.")
        with quiet():
            self._id = pybullet.connect(pybullet.GUI if window else pybullet.DIRECT)
        if self._id < 0:
            raise UserError(
                f"PyBullet refused a connection: a process can hold one window and {MAX_CLIENTS:,} envs. "
                "Lower env.num_envs, or set env/engine=mujoco."
            )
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


def free(client: Client, body: int, joints: list[int], drag: float) -> None:
    """A body starts with drag and a cap on its speeds, and a joint with a motor that holds it still."""
    client.changeDynamics(body, BASE, linearDamping=drag, angularDamping=drag, maxJointVelocity=UNLIMITED)
    client.setJointMotorControlArray(body, joints, pybullet.VELOCITY_CONTROL, forces=[0] * len(joints))


def add_gear(
    client: Client, body: int, joint: int, other_body: int, other_joint: int, **settings: float
) -> int:
    """Hold the joint's velocity at minus `gearRatio` times the other's."""
    gear = client.createConstraint(
        body, joint, other_body, other_joint, pybullet.JOINT_GEAR, (0, 0, 1), ZERO, ZERO
    )
    client.changeConstraint(gear, **{"maxForce": UNLIMITED, **settings})
    return gear


def _disconnect(client: int) -> None:
    if pybullet.isConnected(physicsClientId=client):  # The user may have closed the window.
        pybullet.disconnect(physicsClientId=client)
