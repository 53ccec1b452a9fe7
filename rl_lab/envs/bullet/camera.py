"""A camera that follows the robot."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from rl_lab.core.settings import Positive
from rl_lab.envs.bullet.robot import Robot
from rl_lab.envs.bullet.world import pybullet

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

    def photograph(self, robot: Robot) -> np.ndarray:
        """An RGB frame, drawn without a display."""
        client, distance = robot.client, self.distance * robot.size
        view = client.computeViewMatrixFromYawPitchRoll(_focus(robot), distance, self.yaw, self.pitch, 0, 2)
        lens = client.computeProjectionMatrixFOV(45, self.width / self.height, distance / 50, distance * 100)
        pixels = client.getCameraImage(
            self.width,
            self.height,
            view,
            lens,
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
        )[2]
        return np.asarray(pixels, dtype=np.uint8).reshape(self.height, self.width, 4)[..., :3].copy()

    def follow(self, robot: Robot) -> None:
        """Aim the live window's view."""
        robot.client.resetDebugVisualizerCamera(
            self.distance * robot.size, self.yaw, self.pitch, _focus(robot)
        )


def _focus(robot: Robot) -> tuple[float, float, float]:
    """Above the base, at a steady height, so that the picture does not bob with the gait."""
    x, y, _ = robot.base_pose()[0]
    return x, y, max(0.7 * robot.start[2], 0.4 * robot.size * robot.fixed_base)
