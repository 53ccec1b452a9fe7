"""Pictures of the robot: a view that follows it, and a sensor that it carries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from rl_lab.core.channels import Channel
from rl_lab.core.settings import Positive
from rl_lab.physics.bullet import Viewer
from rl_lab.physics.description import Frame
from rl_lab.robots.batching import batched
from rl_lab.robots.model.names import select
from rl_lab.robots.model.settings import Vector
from rl_lab.robots.robot import Robot
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.state import RobotInfo, RobotState
from rl_lab.robots.tasks import GOAL_RADIUS

Pixels = Annotated[int, Field(ge=16, le=4096)]
SensorPixels = Annotated[int, Field(ge=1, le=512)]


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


class CameraSensor(Sensor):
    """An RGB picture in bytes, (height, width, 3). A history adds channels, oldest first.

    link: The link that carries it. Null takes the base.
    position: In that link's frame.
    rpy: Likewise. It looks along its own x axis, with its z axis up, so a positive pitch looks down.
    width: In pixels.
    height: In pixels.
    field_of_view: Radians from the top of the picture to its bottom.
    meshes: Draw the robot's visual shapes. False draws its collision shapes, which is often much quicker.
    show_goal: Draw a task's goal as a red ball.
    """

    stepwise = picture = True

    def __init__(
        self,
        info: RobotInfo,
        *,
        link: str | None = None,
        position: Vector = [0.0, 0.0, 0.0],  # noqa: B006
        rpy: Vector = [0.0, 0.0, 0.0],  # noqa: B006
        width: SensorPixels = 64,
        height: SensorPixels = 64,
        field_of_view: Annotated[float, Field(gt=0, lt=3)] = 1.0,
        meshes: bool = False,
        show_goal: bool = True,
        **settings: Any,
    ) -> None:
        self._robot = robot = info.robot
        link = select([link or "*"], list(robot.links), "env.sensors.camera.link", "link")[0]
        robot.track(link)
        self._row = robot.tracked.index(robot.links[link])
        self._mount = Frame((position[0], position[1], position[2]), (rpy[0], rpy[1], rpy[2])).matrix[:3]
        self._lens = float(np.degrees(field_of_view)), robot.size, width, height
        self._meshes, self.shows_goal = meshes, show_goal and info.has_goal
        channels = [Channel(f"{y}_{x}_{colour}") for y, x in np.ndindex(height, width) for colour in "rgb"]
        super().__init__(Box(0, 255, (height, width, 3), np.uint8), channels, **settings)
        self.definition = {
            "link": link,
            "position": position,
            "rpy": rpy,
            "vertical_field_of_view": field_of_view,
        }

    @cached_property
    def _viewer(self) -> Viewer:
        return Viewer(
            self._robot.appearance() if self._meshes else self._robot.description, self._robot.scene
        )

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        pictures = [self._picture(one) for one in (state.each_copy if state.time.ndim else [state])]
        return np.reshape(pictures, state.time.shape + pictures[0].shape)

    def _picture(self, state: RobotState) -> np.ndarray:
        goals = [state.position + state.rotation @ state.command[:3]] if self.shows_goal else []
        markers = [(goal, GOAL_RADIUS * state.robot.size) for goal in goals]
        base, objects = (state.links.position[0], state.links.rotation[0]), state.objects or ()
        self._viewer.show(*base, state.joint_positions, markers, state.ground, *objects[:2])
        frame = state.links.rotation[self._row] @ self._mount
        frame[:, 3] += state.links.position[self._row]
        return self._viewer.look(frame, *self._lens)
