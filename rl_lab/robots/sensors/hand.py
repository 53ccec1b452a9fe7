"""Sensors of an arm's hand."""

from typing import Annotated, Any, Literal, get_args

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.physics.rotations import to_angles
from rl_lab.robots.batching import batched
from rl_lab.robots.chain import Chain
from rl_lab.robots.model.hand import Hand
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.state import RobotInfo, RobotState

HandChannel = Literal["x", "y", "z", "roll", "pitch", "yaw", "opening"]
_UNITS = ("m", "m", "m", "rad", "rad", "rad", "")


def _hand_of(info: RobotInfo) -> Hand:
    if not info.robot.hand:
        raise UserError(
            "env.sensors: a hand's sensors need env/action=cartesian or env.hand.over_table=true."
        )
    return info.robot.hand


class HandPose(Sensor):
    """The hand's point in the base's frame, its turn from rest, and the gripper's opening from 0 to 1.

    It is worked out from the joints' encoders.

    channels: Which of x, y, z, roll, pitch, yaw and opening to report. Without a gripper there is no opening.
    """

    ALL: tuple[HandChannel, ...] = get_args(HandChannel)

    def __init__(
        self,
        info: RobotInfo,
        *,
        channels: Annotated[tuple[HandChannel, ...], Field(min_length=1)] = ALL,
        **settings: Any,
    ) -> None:
        robot, self._hand = info.robot, _hand_of(info)
        self._chain = Chain(robot, self._hand)
        self._rest = self._chain.pose(robot.rest[None, self._hand.joints]).rotation[0]
        names = [name for name in dict.fromkeys(channels) if name != "opening" or self._hand.gripper]
        self._chosen = np.array([self.ALL.index(name) for name in names], int)
        self.circular = self._chosen // 3 == 1
        limit = np.where(self.circular, np.pi, 1000.0).astype(np.float32)
        named = [Channel(self.ALL[index], _UNITS[index]) for index in self._chosen]
        super().__init__(Box(-limit, limit), named, **settings)
        self.definition = {"formula": "Arm.hand_pose(angles), of examples/onnx/arm.py"}

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return self._at(state.motor_angles + state.encoder_bias)

    def _at(self, angles: np.ndarray) -> np.ndarray:
        rows, gripper = np.atleast_2d(angles), self._hand.gripper
        pose = self._chain.pose(rows[:, self._hand.joints])
        opening = gripper.opening(rows) if gripper else np.zeros(len(rows))
        turn = to_angles(pose.rotation @ self._rest.T)
        values = np.column_stack((pose.position, turn, opening))
        return values[:, self._chosen].reshape(*angles.shape[:-1], -1)


class HandError(HandPose):
    """How far the hand is short of its target: `HandPose` at the joints' targets, less that at their angles.

    channels: As for `HandPose`.
    """

    def __init__(self, info: RobotInfo, **settings: Any) -> None:
        if not info.has_position_targets:
            raise UserError("env.sensors.hand_error: these actions set no positions. Set it to null.")
        super().__init__(info, **settings)
        self.definition = {"formula": "Arm.hand_error(angles), of examples/onnx/arm.py"}

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        error = self._at(state.motor_targets) - super().read(state)
        return np.where(self.circular, (error + np.pi) % (2 * np.pi) - np.pi, error)


class FingerContact(Sensor):
    """1 for each side of the gripper that touched an object within the control step, else 0."""

    stepwise = True

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        gripper = _hand_of(info).gripper
        channels = [Channel(f"finger_{side}") for side in range(2 if gripper else 0)]
        super().__init__(Box(0, 1, (len(channels),), np.float32), channels, **settings)

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.finger_forces.sum(axis=-1) > 0
