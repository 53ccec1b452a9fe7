"""From a policy's action to the motors' targets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, get_args

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.settings import Positive
from rl_lab.core.state import Stateful
from rl_lab.robots.motors.drivers import Mode
from rl_lab.robots.robot import Robot

HandAxis = Literal["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
HAND_AXES: tuple[HandAxis, ...] = get_args(HandAxis)
_UNITS = {"position": ("rad", "m"), "velocity": ("rad/s", "m/s"), "torque": ("N m", "N")}


@dataclass(frozen=True, kw_only=True)
class Action:
    """What an action means. Its entries lie between -1 and 1.

    mode: What the motors are told to hold. `increment` moves their position targets, and `cartesian` moves
        those so that the hand moves.
    axes: The entries of a `cartesian` action, of x, y, z, roll, pitch, yaw and gripper. The hand keeps its
        rest pose's turn about any other axis, and a gripper that is left out closes. Null takes x, y, z, yaw
        and gripper, as far as the arm has them.
    repeat: Physics steps in one control step.
    scale: A factor on what an action of 1 asks for: the robot's `travel` or `max_speed`, or its motor's
        `max_torque`, or the speed of increments.
    low_pass: Cut-off in Hz of a second-order Butterworth filter on the action. Null has no filter.
    """

    mode: Literal[Mode, "increment", "cartesian"] = "position"
    axes: Annotated[list[HandAxis], Field(min_length=1)] | None = None
    repeat: Annotated[int, Field(ge=1, le=1000)] = 10
    scale: Positive = 1.0
    low_pass: Positive | None = None

    @property
    def motor_mode(self) -> Mode:
        return "position" if self.mode == "increment" or self.mode == "cartesian" else self.mode


class LowPass(Stateful):
    """A second-order Butterworth filter, by the bilinear transform. It starts at zero."""

    saved = ("_carry",)

    def __init__(self, cutoff: float, period: float, shape: tuple[int, int]) -> None:
        if cutoff >= 0.5 / period:
            raise UserError(
                f"env.action.low_pass={cutoff}: give less than half the control rate, {0.5 / period:g} Hz."
            )
        k = math.tan(math.pi * cutoff * period)
        norm = 1 + math.sqrt(2) * k + k * k
        self.b = [k * k / norm, 2 * k * k / norm, k * k / norm]
        self.a = [1.0, 2 * (k * k - 1) / norm, (1 - math.sqrt(2) * k + k * k) / norm]
        self._carry = np.zeros((2, *shape))

    def reset(self, env_ids: np.ndarray) -> None:
        self._carry[:, env_ids] = 0.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        y = self.b[0] * x + self._carry[0]
        self._carry[0] = self.b[1] * x - self.a[1] * y + self._carry[1]
        self._carry[1] = self.b[2] * x - self.a[2] * y
        return y


class Delay(Stateful):
    """Makes each env's targets reach its motors late, by a number of physics steps of its own."""

    saved = ("_steps", "_sent")

    def __init__(self, idle: np.ndarray, repeat: int, num_envs: int) -> None:
        self._idle, self._repeat = idle, repeat
        self._steps = np.zeros(num_envs, int)
        self._sent = np.zeros((0, num_envs, len(idle)))
        """The latest control steps' targets, newest first. It grows to the longest delay."""

    def reset(self, env_ids: np.ndarray, steps: np.ndarray) -> None:
        self._steps[env_ids] = steps
        missing = self._steps.max() // self._repeat + 2 - len(self._sent)
        if self._steps.any() and missing > 0:
            self._sent = np.pad(self._sent, ((0, missing), (0, 0), (0, 0)))
        self._sent[:, env_ids] = self._idle

    def __call__(self, targets: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """The targets in force during each stretch of this control step, and its number of physics steps."""
        if not len(self._sent):
            yield targets, self._repeat
            return
        self._sent = np.concatenate((targets[None], self._sent[:-1]))
        age, arrival = np.divmod(self._steps, self._repeat)
        for start, end in pairwise(sorted({0, *arrival.tolist(), self._repeat})):
            yield self._sent[np.where(start < arrival, age + 1, age), np.arange(len(targets))], end - start


class ActionMap(Stateful):
    """targets = clip(offset + matrix @ filter(action), low, high), for `num_envs` envs."""

    saved: ClassVar[tuple[str, ...]] = ("_filter",)
    FORMULA = "targets = clip(offset + matrix @ filter(clip(action, -1, 1)), low, high)"

    def __init__(self, robot: Robot, settings: Action, period: float, num_envs: int) -> None:
        self._robot, self._settings, self._period, self._mode = robot, settings, period, settings.motor_mode
        names, self._offset, matrix = self._linear_map()
        self._low, self._high = robot.target_range()
        if self._mode != "position":
            self._low, self._high = np.full_like(robot.lower, -np.inf), np.full_like(robot.upper, np.inf)
        self._matrix = settings.scale * matrix
        cutoff = settings.low_pass
        self._filter = None if cutoff is None else LowPass(cutoff, period, (num_envs, len(names)))
        self.space = Box(-1.0, 1.0, (len(names),), np.float32)
        self.channels = [Channel(name) for name in names]
        self.held = np.tile(self._offset, (num_envs, 1))
        """The last targets, without any allowance for gravity."""

    def reset(self, env_ids: np.ndarray, angles: np.ndarray) -> None:
        """`angles` are what the joints' encoders read."""
        self.held[env_ids] = self._offset
        if self._filter:
            self._filter.reset(env_ids)

    def targets(self, actions: np.ndarray) -> np.ndarray:
        self.held = self._within_limits(self._offset + self._moves(actions))
        return self.held.copy()

    def _linear_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The names of an action's entries, the offset, and the matrix before `scale`."""
        robot = self._robot
        if self._mode == "position":
            return robot.position_map()
        reach = robot.max_speed if self._mode == "velocity" else robot.motor.max_torque
        return robot.joint_names, np.zeros_like(reach), np.diag(reach)

    def _moves(self, actions: np.ndarray) -> np.ndarray:
        smooth = self._filter(actions) if self._filter else actions
        # A product for each env: one over the whole batch would round differently for each size of batch.
        return (self._matrix @ smooth[..., None])[..., 0]

    def _within_limits(self, targets: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(targets, self._low), self._high)

    def describe(self) -> dict[str, Any]:
        """Everything that a real robot needs to turn an action into its motors' targets."""
        robot, motor = self._robot, self._robot.motor.describe()
        units = [channel.unit for channel in robot.channels(*_UNITS[self._mode])]
        laws = {"law": motor["law"][self._mode]}
        if self._mode == "position" and robot.has_wheels:
            units = np.where(robot.wheels, "rad/s", units).tolist()
            wheels = np.array(robot.joint_names)[robot.wheels].tolist()
            laws |= {"wheels": wheels, "wheel_law": motor["law"]["velocity"]}
        return {
            "mode": self._settings.mode,
            "formula": self.FORMULA,
            "filter": self._filter and {"b": self._filter.b, "a": self._filter.a, "initial_state": "zero"},
            "offset": self._offset.tolist(),
            "matrix": self._matrix.tolist(),
            "low": [bound if math.isfinite(bound) else None for bound in self._low.tolist()],
            "high": [bound if math.isfinite(bound) else None for bound in self._high.tolist()],
            "joints": robot.joint_names,
            "units": units,
            "urdf_directions": robot.directions.tolist(),
            "rest_pose": robot.rest.tolist(),
            "motor": motor | laws,
            "held_joints": {
                name: {"target": target, **robot.motor.describe_holding(name)}
                for name, target in robot.held.items()
            },
            "locked_joints": dict(robot.locked),
        }
