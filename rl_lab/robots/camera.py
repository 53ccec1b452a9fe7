"""Pictures of the robot: a view that follows it, and a sensor that it carries."""

import time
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
from rl_lab.physics.engine import Engine
from rl_lab.physics.ground import Placement
from rl_lab.robots.batching import batched
from rl_lab.robots.model.names import select
from rl_lab.robots.model.settings import Vector
from rl_lab.robots.robot import Robot
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.state import GOAL, RobotInfo, RobotState

GOAL_RADIUS = 0.03
"""In pictures, as a share of the robot's size."""
Pixels = Annotated[int, Field(ge=16, le=4096)]
SensorPixels = Annotated[int, Field(ge=1, le=512)]


@dataclass(frozen=True, kw_only=True)
class Camera:
    """The view in videos and in the live window. The page of `rl-lab play` starts from it, at its own size.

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


def focus_of(robot: Robot, position: np.ndarray, ground: Placement | None) -> tuple[float, ...]:
    """What a view looks at. It follows the ground, so that the picture does not bob with the gait."""
    height = max(0.7 * robot.start[2], 0.4 * robot.size if robot.fixed_base else 0.0)
    if ground:
        height += float(ground.plane(position, robot.size)[0])
    return position[0], position[1], height


class Renderer:
    """Draws the first env, in a frame or in a live window."""

    def __init__(self, camera: Camera, robot: Robot, engine: Engine, window: bool) -> None:
        self._camera, self._robot, self._engine = camera, robot, engine
        self._viewer = Viewer(robot.appearance(), robot.scene, window=window)
        self._frame_due = 0.0

    def photograph(self, goals: list[np.ndarray]) -> np.ndarray:
        return self._viewer.photograph(*self._pose(goals), self._camera.width, self._camera.height)

    def update_window(self, goals: list[np.ndarray], period: float) -> None:
        """Waits as needed to keep to real time."""
        self._viewer.aim(*self._pose(goals))
        time.sleep(max(self._frame_due - time.monotonic(), 0.0))
        self._frame_due = time.monotonic() + period

    def close(self) -> None:
        self._viewer.close()

    def _pose(self, goals: list[np.ndarray]) -> tuple[tuple[float, ...], float, float, float]:
        """Pose the scene. Returns the view's focus, distance, yaw and pitch."""
        robot, camera = self._robot, self._camera
        state = self._engine.get_state(np.zeros(1, int))
        position, ground = state.position[0, 0], self._engine.ground[0] if self._engine.ground else None
        markers = [(goal, GOAL_RADIUS * robot.size) for goal in goals]
        self._viewer.show(state.position[0], state.rotation[0], state.joint_positions[0], markers, ground)
        return focus_of(robot, position, ground), camera.distance * robot.size, camera.yaw, camera.pitch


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
        self.tracked_links, self._link = [link], robot.links[link]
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
        goals = [state.position + state.rotation @ state.commanded(*GOAL)] if self.shows_goal else []
        markers = [(goal, GOAL_RADIUS * state.robot.size) for goal in goals]
        positions, rotations = state.links.position[:1], state.links.rotation[:1]
        if objects := state.objects:
            positions, rotations = (
                np.vstack((positions, objects.position)),
                np.vstack((rotations, objects.rotation)),
            )
        self._viewer.show(positions, rotations, state.joint_positions, markers, state.ground)
        row = state.tracked.index(self._link)
        frame = state.links.rotation[row] @ self._mount
        frame[:, 3] += state.links.position[row]
        return self._viewer.look(frame, *self._lens)
