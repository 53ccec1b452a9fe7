"""Grasp an object and hold it up: the task, its command and its rewards."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.settings import Positive
from rl_lab.robots.batching import batched
from rl_lab.robots.model.guesses.frame import box_around
from rl_lab.robots.model.names import select
from rl_lab.robots.robot import Robot
from rl_lab.robots.sim.streams import Streams
from rl_lab.robots.state import TO_OBJECT, RobotState
from rl_lab.robots.tasks import Task
from rl_lab.robots.tasks.commands import Command
from rl_lab.robots.terms import Reward

TURN, HEIGHT, GRASPED = ("object.sin", "object.cos"), "object.height", "object.grasped"
NEARLY_CLOSED = 0.1
"""Fingers that are open by less have nothing between them."""


class LiftCommand(Command):
    """Where the object is and whether it is grasped. `Lift` describes its keys and channels."""

    saved = ("held_since",)
    channels = (*(Channel(name, "m") for name in TO_OBJECT), *map(Channel, (*TURN, HEIGHT, GRASPED)))

    def __init__(
        self, robot: Robot, num_envs: int, key: str, *, object: str | None = None, height: Positive = 2.0
    ) -> None:
        if not robot.hand or not robot.hand.gripper:
            raise UserError(
                f"{key}: lifting needs a gripper, and none was found. Give its joints' closed and open "
                "positions, as in env.hand.gripper='{jaw:[0,0.8]}'."
            )
        loose = [name for name, prop in robot.scene.objects.items() if not prop.fixed]
        if not loose:
            raise UserError(f"{key}: there is nothing to lift. Add +env.objects.cube.box=auto.")
        name = select([object or "*"], loose, f"{key}.object", "loose object")[0]
        self._object = list(robot.scene.objects).index(name)
        self._hand, self._gripper, self.tracked_links = robot.hand, robot.hand.gripper, [robot.hand.link]
        low, high = box_around(robot.scene.objects[name].description, np.zeros(0))
        self._middle, self._halves = (low + high) / 2, (high - low) / 2
        self._height = height * (high - low).min()
        self.held_since = np.full(num_envs, np.inf)
        self.definition = {
            "object.x, object.y, object.z": "the object's middle less the hand's point, in the base's frame",
            "object.sin, object.cos": "of 4 * (its yaw - that of the gripper's `across`), if upright",
            "object.height": f"the height of its lowest corner above the ground / {self._height:.6g} m",
            "object.grasped": "1 if both fingers touch it, the gripper's torque closes, and its opening is "
            f"above {NEARLY_CLOSED}",
        }
        """For a real robot to copy."""

    def reset(self, state: RobotState, streams: Streams) -> None:
        self.held_since[state.copies] = np.inf

    def resample(self, state: RobotState, streams: Streams) -> bool:
        self.held_since = np.where(is_held(state), np.minimum(self.held_since, state.time), np.inf)
        return False

    def __call__(self, state: RobotState) -> np.ndarray:
        assert state.objects
        hand, gripper = self._hand, self._gripper
        rotation = state.objects.rotation[:, self._object]
        middle = state.objects.position[:, self._object] + rotation @ self._middle
        offset = state.to_base(middle) - state.link_position(hand.link, hand.point)
        clearance = middle[:, 2] - (np.abs(rotation[:, 2]) * self._halves).sum(axis=1)

        # A fourth power is the same for every quarter turn, whichever face is up.
        across = state.links.rotation[:, state.tracked.index(state.robot.links[hand.link])] @ gripper.across
        edges = (rotation[:, 0] + 1j * rotation[:, 1]) * (across[:, :1] - 1j * across[:, 1:2])
        turn = (edges**4).sum(axis=1) / 2

        closing = state.motor_torques[:, gripper.joints] * (gripper.closed - gripper.open)
        squeezes = (closing.sum(axis=1) > 0) & (gripper.opening(state.motor_angles) > NEARLY_CLOSED)
        grasped = squeezes & state.finger_forces[..., self._object].all(axis=1)
        return np.column_stack((offset, turn.imag, turn.real, clearance / self._height, grasped))


def is_held(state: RobotState) -> np.ndarray:
    """Whether the object is grasped, and high enough."""
    return state.commanded(HEIGHT, GRASPED).min(axis=-1) >= 1


class Lift(Task):
    """Grasp an object and hold it up. It logs `held_seconds` and success at the episode's end.

    The command has the way from the hand to the object, in the base's frame; the sine and cosine of four
    times its yaw from the fingers; its height as a share of `height`; and 1 while both fingers squeeze it.

    object: Which of `env.objects`. Null takes the first that is not fixed.
    height: How far above the ground its lowest corner must be, in multiples of its width.
    seconds: For how long, up to the episode's end.
    """

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        *,
        object: str | None = None,
        height: Positive = 2.0,
        seconds: Positive = 1.0,
        **settings: Any,
    ) -> None:
        self.command, self._seconds = LiftCommand(robot, num_envs, key, object=object, height=height), seconds
        super().__init__(robot, num_envs, key, self.command, **settings)

    def totals(self, state: RobotState, row: int) -> dict[str, float]:
        held = state.time[row] - self.command.held_since[state.copies[row]]
        return super().totals(state, row) | {"held_seconds": max(float(held), 0.0)}

    def succeeded(self, totals: dict[str, float]) -> bool:
        return totals["held_seconds"] > self._seconds - 1e-9


@dataclass(kw_only=True)
class NearObject(Reward):
    """1 - tanh(distance / width), from the hand to the object.

    width: In sides of the cube that suits the hand.
    """

    width: Positive = 1.0
    needs = "object.x"

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        if not state.robot.hand:
            raise UserError("env.task.rewards: NearObject needs an arm's hand. Use ObjectDistance instead.")
        distance = np.linalg.norm(state.commanded(*TO_OBJECT), axis=-1)
        return 1 - np.tanh(distance / (self.width * state.robot.hand.cube_size))


class Aligned(Reward):
    """1 when the fingers face a box's sides, and 0 when they face its edges."""

    needs = GRASPED

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return (1 + state.commanded(TURN[1])[..., 0]) / 2


class Closing(Reward):
    """Up to 1 as the fingers close to half their opening, while the object is between them.

    Without it a policy may hover for good, since a single jaw that closes pushes the object off centre.
    """

    needs = GRASPED

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        hand = state.robot.hand
        assert hand and hand.gripper
        distance = np.linalg.norm(state.commanded(*TO_OBJECT), axis=-1)
        closed = np.clip(2 * (1 - hand.gripper.opening(state.motor_angles)), 0.0, 1.0)
        return closed * np.exp(-((2 * distance / hand.cube_size) ** 2))


class Grasped(Reward):
    """1 while both fingers squeeze the object."""

    needs = GRASPED

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return state.commanded(GRASPED)[..., 0]


class Raised(Reward):
    """A grasped object's share of the task's height. It rises to 1.25, so that a margin pays."""

    needs = GRASPED

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return np.clip(state.commanded(HEIGHT), 0.0, 1.25)[..., 0] * state.commanded(GRASPED)[..., 0]


class Held(Reward):
    """A sparse reward: 1 while the object is grasped and at the task's height."""

    needs = GRASPED

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return is_held(state)
