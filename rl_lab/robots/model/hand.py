"""The end of an arm, and the gripper on it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Gripper:
    """Two sides that close on each other. One may be a fixed jaw.

    joints: Its actuated joints, as places in the robot's `joints`.
    closed: Their positions when it is closed.
    open: Their positions when it is open.
    fingers: The links of each side.
    across: The unit vector along which the first side closes, in the hand's frame.
    width: The gap between the fingertips when it is open, in metres.
    """

    joints: list[int]
    closed: np.ndarray
    open: np.ndarray
    fingers: tuple[list[int], list[int]]
    across: np.ndarray
    width: float

    def opening(self, positions: np.ndarray) -> np.ndarray:
        """0 when closed and 1 when open, for the positions of all actuated joints."""
        return ((positions[..., self.joints] - self.closed) / (self.open - self.closed)).mean(axis=-1)


@dataclass(frozen=True, eq=False)
class Hand:
    """Vectors are in the frame of its link.

    joints: The actuated joints that move it, from the base on, as places in the robot's `joints`.
    point: Between the fingertips, or at the tool's end.
    direction: The unit vector along which it points.
    tip: How far it extends beyond that point, in metres.
    reach: The arm's length from its shoulder to that point, in metres.
    """

    link: str
    joints: list[int]
    point: np.ndarray
    direction: np.ndarray
    tip: float
    reach: float
    gripper: Gripper | None

    @property
    def cube_size(self) -> float:
        """The side of a cube that suits it, in metres."""
        largest = self.reach / 15
        return round(min(self.gripper.width / 2, largest) if self.gripper else largest, 3)
