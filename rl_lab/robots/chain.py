"""An arm as a serial chain: forward kinematics, differential IK and gravity torques, for a batch."""

from typing import Any, NamedTuple

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.rotations import cross
from rl_lab.robots.model.hand import Hand
from rl_lab.robots.robot import Robot

TURN_WEIGHT, DAMPING = 0.1, 0.02
"""As shares of the reach: the distance that counts as much as a radian, and the least squares' damping."""


class Pose(NamedTuple):
    """In the base's frame."""

    frames: np.ndarray
    """(n, joints, 4, 4) Of the link that each joint moves."""
    position: np.ndarray
    """(n, 3) Of the hand's point."""
    rotation: np.ndarray
    """(n, 3, 3) Of the hand's link."""


class Chain:
    """The joints that move a hand. Any other joint counts as fixed at rest."""

    def __init__(self, robot: Robot, hand: Hand) -> None:
        description, joints = robot.description, [robot.joints[place] for place in hand.joints]
        self.names, self.reach = [joint.name for joint in joints], hand.reach
        self.lower, self.upper = (bound[hand.joints] for bound in robot.target_range())
        self.slides, self._axes = robot.slides[hand.joints], np.array([joint.axis for joint in joints])

        straight = np.array(robot.pose)
        straight[robot.indices[hand.joints]] = 0.0
        frames = description.forward_kinematics(straight)
        frames[:, :3, 3] -= robot.base_origin
        moved = frames[[robot.links[joint.child] for joint in joints]]
        self._origins = np.linalg.solve(np.concatenate((np.eye(4)[None], moved[:-1])), moved)
        self._tool = np.linalg.solve(moved[-1], frames[robot.links[hand.link]])
        self._tool[:, 3] = self._tool @ np.append(hand.point, 1.0)

        # Each link's weight goes to the last joint that moves it.
        last = description.moves[robot.indices[hand.joints]].sum(axis=0) - 1
        masses = mechanics.masses(description) * (last == np.arange(len(joints))[:, None])
        self._masses = masses.sum(axis=1)
        centres = masses @ mechanics.centres_of_mass(description, frames) / self._masses[:, None]
        self._centres = np.linalg.solve(moved, np.column_stack((centres, np.ones(len(joints))))[..., None])

        # A joint's motion is the exponential of its position times this twist.
        twists = np.zeros((len(joints), 4, 4))
        twists[~self.slides, :3, :3] = np.cross(np.eye(3), self._axes[~self.slides, None])
        twists[self.slides, :3, 3] = self._axes[self.slides]
        self._first_order, self._second_order = self._origins @ twists, self._origins @ twists @ twists

    def pose(self, positions: np.ndarray) -> Pose:
        sine = np.where(self.slides, positions, np.sin(positions))[..., None, None]
        versine = (1 - np.cos(positions))[..., None, None]
        frames = self._origins + sine * self._first_order + versine * self._second_order
        for joint in range(1, len(self.names)):
            frames[:, joint] = frames[:, joint - 1] @ frames[:, joint]
        hand = frames[:, -1] @ self._tool
        return Pose(frames, hand[:, :3, 3], hand[:, :3, :3])

    def step(
        self, positions: np.ndarray, pose: Pose, move: np.ndarray, turn: np.ndarray | None, drift: Any = 0.0
    ) -> np.ndarray:
        """Joint positions that move and turn the hand by about this much, by damped least squares.

        turn: A rotation vector. None leaves the orientation free.
        drift: The change that the joints make where it does not disturb the hand.
        """
        axes = self._axes_in(pose)
        arms = pose.position[:, None] - pose.frames[..., :3, 3]
        jacobian, error = (
            np.where(self.slides[:, None], axes, cross(axes, arms)) / self.reach,
            move / self.reach,
        )
        if turn is not None:
            jacobian = np.concatenate((jacobian, TURN_WEIGHT * axes * ~self.slides[:, None]), axis=2)
            error = np.concatenate((error, TURN_WEIGHT * turn), axis=1)
        change = _least_squares(jacobian, error, drift)
        # A joint that meets its stop goes no further, so the others make up the rest.
        allowed = self._within_limits(positions + change) - positions
        stuck = (positions + change > self.upper) | (positions + change < self.lower)
        if stuck.any():
            error = error - ((allowed * stuck)[:, None] @ jacobian)[:, 0]
            change = np.where(stuck, allowed, _least_squares(jacobian * ~stuck[..., None], error, drift))
        return self._within_limits(positions + change)

    def gravity_torques(self, pose: Pose, gravity: float) -> np.ndarray:
        """What each joint must exert to hold the arm up."""
        moments = self._masses[:, None] * (pose.frames @ self._centres)[..., :3, 0]
        carried = np.cumsum(self._masses[::-1])[::-1]
        levers = np.cumsum(moments[:, ::-1], axis=1)[:, ::-1] - carried[:, None] * pose.frames[..., :3, 3]
        axes = self._axes_in(pose)
        return gravity * np.where(self.slides, carried * axes[..., 2], cross(axes, levers)[..., 2])

    def describe(self) -> dict[str, Any]:
        joints = zip(
            self.names, self.slides, self._origins, self._axes, self._masses, self._centres, strict=True
        )
        return {
            "joints": [
                {
                    "name": name,
                    "slides": bool(slides),
                    "origin": origin.tolist(),
                    "axis": axis.tolist(),
                    "mass": float(mass),
                    "centre_of_mass": centre[:3, 0].tolist(),
                }
                for name, slides, origin, axis, mass, centre in joints
            ],
            "tool": self._tool.tolist(),
            "reach": self.reach,
            "turn_weight": TURN_WEIGHT,
            "damping": DAMPING,
        }

    def _within_limits(self, positions: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(positions, self.lower), self.upper)

    def _axes_in(self, pose: Pose) -> np.ndarray:
        return (pose.frames[..., :3, :3] @ self._axes[..., None])[..., 0]


def _least_squares(jacobian: np.ndarray, error: np.ndarray, drift: Any) -> np.ndarray:
    """`jacobian` has a row for each joint."""
    normal = jacobian @ jacobian.swapaxes(1, 2) + DAMPING**2 * np.eye(jacobian.shape[1])
    wanted = (jacobian @ error[..., None])[..., 0] + DAMPING**2 * drift
    return np.linalg.solve(normal, wanted[..., None])[..., 0]
