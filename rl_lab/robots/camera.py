"""A camera that follows the robot."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from rl_lab.core.settings import Positive
from rl_lab.robots.robot import Robot

Pixels = Annotated[int, Field(ge=16, le=4096)]


@dataclass(frozen=True, kw_only=True)
class Camera:
    """The view in videos and in the live window.

    width: In pixels.
    height: In pixels.
    distance: From the robot, in multiples of its size.
    yaw: Degrees around the robot; 0 looks at its right side.
    pitch: Degrees; negative looks down.
    """

    width: Pixels = 480
    height: Pixels = 368
    distance: Positive = 2.0
    yaw: float = 30.0
    pitch: float = -20.0

    def view(
        self, robot: Robot, position: np.ndarray, ground: float = 0.0
    ) -> tuple[tuple[float, ...], float, float, float]:
        """The focus, distance, yaw and pitch. The focus follows the ground, and not the gait."""
        height = max(0.7 * robot.start[2], 0.4 * robot.size * robot.fixed_base)
        return (position[0], position[1], ground + height), self.distance * robot.size, self.yaw, self.pitch
