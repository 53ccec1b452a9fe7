"""What touched the robot over a span of physics steps, so that a brief touch is not lost between readings."""

from typing import NamedTuple

import numpy as np

GROUND = 0
"""The ground's place among the bodies that a link can touch. The scene's objects follow, in their order."""


class Contacts(NamedTuple):
    """The contacts of each link over some physics steps, in the world's frame. Zero for one in the air."""

    force: np.ndarray
    """(n, links, 3) The ground's force on the link, friction included, averaged over the steps."""
    point: np.ndarray
    """(n, links, 3) Where the ground last touched it: the mean of the points, weighted by their forces."""
    peak: np.ndarray
    """(n, links, 1 + objects) The size of the greatest force in any step, from the ground and each object."""
    ongoing: np.ndarray
    """(n, links) Whether the ground still touched it in the last of the steps."""


class ContactLog:
    """Sums up each env's physics steps since it was last cleared."""

    def __init__(self, num_envs: int, links: int, objects: int) -> None:
        self._steps = np.zeros(num_envs)
        self._force_sum, self._point = np.zeros((2, num_envs, links, 3))
        self._peak = np.zeros((num_envs, links, 1 + objects))
        self._ongoing = np.zeros((num_envs, links), bool)

    def clear(self, rows: np.ndarray | slice) -> None:
        for array in (self._steps, self._force_sum, self._point, self._peak, self._ongoing):
            array[rows] = 0

    def add(self, rows: np.ndarray | slice, force: np.ndarray, point: np.ndarray) -> None:
        """Count further steps. `force` and `point` are (steps, n, links, 1 + objects, 3)."""
        sizes = np.sqrt(force[..., 0] ** 2 + force[..., 1] ** 2 + force[..., 2] ** 2)
        on_ground = sizes[..., GROUND] > 0
        self._steps[rows] += len(force)
        self._force_sum[rows] += force[..., GROUND, :].sum(axis=0)
        self._peak[rows] = np.maximum(self._peak[rows], sizes.max(axis=0))
        self._ongoing[rows] = on_ground[-1]

        env_id, link = np.nonzero(on_ground.any(axis=0))
        last_touch = len(force) - 1 - on_ground[::-1, env_id, link].argmax(axis=0)
        points = self._point[rows]
        points[env_id, link] = point[last_touch, env_id, link, GROUND]
        self._point[rows] = points

    def read(self, rows: np.ndarray | slice) -> Contacts:
        steps = np.maximum(self._steps[rows], 1)
        return Contacts(
            force=self._force_sum[rows] / steps[:, None, None],
            point=self._point[rows].copy(),
            peak=self._peak[rows].copy(),
            ongoing=self._ongoing[rows].copy(),
        )
