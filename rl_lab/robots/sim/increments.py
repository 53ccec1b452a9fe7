"""Actions that move the last position targets: joint by joint, or so that the hand moves."""

from itertools import compress
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.physics.engine import clip
from rl_lab.physics.rotations import cross, from_angles, to_angles
from rl_lab.robots.arm import require_upright
from rl_lab.robots.chain import Chain
from rl_lab.robots.motors import DcMotor
from rl_lab.robots.robot import Robot
from rl_lab.robots.sim.actions import HAND_AXES, Action, ActionMap

JOINT_SPEED, HAND_TURN_SPEED = 1.0, 2.0
"""In rad/s, for an action of 1."""
LINEAR_SPEED = 0.4
"""Likewise, each second: the share of the arm's reach that its hand moves, or of a slide's range."""
GRIPPER_SPEED = 4.0
"""Likewise, in strokes a second."""
DRIFT = 0.1
"""The share of its way back to the rest pose that a redundant arm's elbow goes in a step."""
STEEPEST = 1.5
"""In rad: the most that the hand pitches from rest, short of where its roll and yaw are the same turn."""


def action_map(robot: Robot, settings: Action, period: float, num_envs: int) -> ActionMap:
    if settings.axes is not None and settings.mode != "cartesian":
        raise UserError(
            f"env.action.axes={settings.axes}: only env/action=cartesian has axes. Set it to null."
        )
    kind = {"increment": JointIncrements, "cartesian": HandIncrements}.get(settings.mode, ActionMap)
    return kind(robot, settings, period, num_envs)


class JointIncrements(ActionMap):
    """targets = clip(last targets + matrix @ filter(action), low, high)."""

    saved = ("held",)
    FORMULA = "targets = clip(last_targets + matrix @ filter(clip(action, -1, 1)), low, high)"

    def _linear_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        robot = self._robot
        if robot.has_wheels:
            raise UserError(f"env/action={self._settings.mode}: wheels hold no position. Choose position.")
        speeds = np.where(robot.slides, LINEAR_SPEED * 2 * robot.travel, JOINT_SPEED)
        if gripper := robot.hand and robot.hand.gripper:
            speeds[gripper.joints] = GRIPPER_SPEED * np.abs(gripper.open - gripper.closed)
        return robot.joint_names, robot.rest, np.diag(np.minimum(speeds, robot.max_speed) * self._period)

    def reset(self, env_ids: np.ndarray, angles: np.ndarray) -> None:
        super().reset(env_ids, angles)
        self.held[env_ids] = self._within_limits(angles)

    def targets(self, actions: np.ndarray) -> np.ndarray:
        self.held = self._within_limits(self.held + self._moves(actions))
        return self.held.copy()

    def describe(self) -> dict[str, Any]:
        described = super().describe() | {"initial_targets": "the joints' measured positions"}
        del described["offset"]
        return described


class HandIncrements(JointIncrements):
    """Differential IK on the last targets, so it needs no measurement and cannot wind up out of reach."""

    FORMULA = "See examples/onnx/arm.py: differential IK on the last targets, plus gravity torque / kp"

    def __init__(self, robot: Robot, settings: Action, period: float, num_envs: int) -> None:
        assert robot.hand
        require_upright(robot, "env/action=cartesian")
        self._hand, self._chain = robot.hand, Chain(robot, robot.hand)
        super().__init__(robot, settings, period, num_envs)
        arm = robot.hand.joints
        for joint in compress(
            robot.description.movable, robot.description.moves[:, robot.links[robot.hand.link]]
        ):
            if joint.mimic:
                raise UserError(
                    f"env/action=cartesian: the arm's joint '{joint.name}' mimics another, and the IK takes "
                    "only independent ones. Choose env/action=increment."
                )
        self._rest_rotation = self._chain.pose(robot.rest[None, arm]).rotation[0]
        axes = [channel.name for channel in self.channels]
        self._turns = np.isin(("roll", "pitch", "yaw"), axes)
        self._closing = 0.0 if "gripper" in axes else GRIPPER_SPEED * period
        self._floor = robot.hand.tip - robot.start[2]
        self._fastest = robot.max_speed[arm] * period
        # A duty cycle's gain says nothing of the sag.
        kp = None if isinstance(robot.motor, DcMotor) else robot.motor.describe().get("kp")
        stiffness = np.zeros(len(arm)) if kp is None else np.array(kp)[arm]
        self._compliance = np.divide(1, stiffness, out=np.zeros(len(arm)), where=stiffness > 0)

    def _linear_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The matrix gives the change along each of `HAND_AXES`."""
        hand, axes = self._hand, self._settings.axes
        if axes is None:
            axes = list((*HAND_AXES[:3], HAND_AXES[5])[: len(hand.joints)])
            if hand.gripper:
                axes.append("gripper")
        key, names = f"env.action.axes=[{','.join(axes)}]", list(dict.fromkeys(axes))
        if "gripper" in names and not hand.gripper:
            raise UserError(f"{key}: no gripper was found. Leave it out, or describe it in env.hand.gripper.")
        if len(set(names) - {"gripper"}) > len(hand.joints):
            raise UserError(f"{key}: an arm of {len(hand.joints)} joints cannot follow so many. Give fewer.")
        speeds = np.array([LINEAR_SPEED * hand.reach] * 3 + [HAND_TURN_SPEED] * 3 + [GRIPPER_SPEED])
        matrix = np.diag(speeds * self._period)[:, [HAND_AXES.index(name) for name in names]]
        return list(names), self._robot.rest, matrix

    def targets(self, actions: np.ndarray) -> np.ndarray:
        moves, arm = self._moves(actions), self._hand.joints
        self.held[:, arm] = self._solve(self.held[:, arm], moves[:, :3], moves[:, 3:6])
        if gripper := self._hand.gripper:
            opening = np.clip(gripper.opening(self.held) + moves[:, 6] - self._closing, 0.0, 1.0)
            self.held[:, gripper.joints] = gripper.closed + opening[:, None] * (gripper.open - gripper.closed)
        targets = self.held.copy()
        weight = self._chain.gravity_torques(self._chain.pose(self.held[:, arm]), self._robot.physics.gravity)
        targets[:, arm] += self._compliance * weight
        return self._within_limits(targets)

    def _solve(self, start: np.ndarray, move: np.ndarray, turn: np.ndarray) -> np.ndarray:
        chain = self._chain
        pose = chain.pose(start)
        position = pose.position + move
        position[:, 2] = np.maximum(position[:, 2], self._floor)
        angles = (to_angles(pose.rotation @ self._rest_rotation.T) + turn) * self._turns
        angles[:, 1] = clip(angles[:, 1], STEEPEST)
        rotation = from_angles(angles) @ self._rest_rotation

        joints = start
        for drift in (DRIFT * (self._robot.rest[self._hand.joints] - start), 0.0):
            error = cross(pose.rotation.swapaxes(1, 2), rotation.swapaxes(1, 2)).sum(axis=1) / 2
            joints = chain.step(joints, pose, position - pose.position, error, drift)
            pose = chain.pose(joints)
        # Five joints cannot hold every orientation, so the position has the last word.
        joints = chain.step(joints, pose, position - pose.position, None)
        pose = chain.pose(joints)
        change = chain.step(joints, pose, position - pose.position, None) - start
        return start + change / np.maximum(np.abs(change) / self._fastest, 1.0).max(axis=1, keepdims=True)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "matrix_rows": list(HAND_AXES),
            "floor": float(self._floor),
            "steepest_pitch": STEEPEST,
            "drift": DRIFT,
            "largest_joint_step": self._fastest.tolist(),
            "gravity": self._robot.physics.gravity,
            "compliance": self._compliance.tolist(),
            "gripper_closes_by": self._closing,
        }
