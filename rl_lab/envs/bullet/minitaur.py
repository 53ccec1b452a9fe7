"""The Ghost Robotics Minitaur. Its constants are those of PyBullet's MinitaurBulletEnv-v0."""

from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.envs.bullet.names import PerJoint
from rl_lab.envs.bullet.robot import Robot
from rl_lab.envs.bullet.world import World, pybullet

LEGS = ("front_left", "back_left", "front_right", "back_right")
MOTORS = [f"motor_{leg}{side}_joint" for leg in LEGS for side in "LR"]
DIRECTIONS = np.repeat([-1.0, 1.0], 4)  # The left side's motors are mounted mirrored.
SWING_SIGNS = np.array([1, -1, 1, -1, -1, 1, -1, 1])
REST_MOTOR, REST_KNEE = np.pi / 2, -2.1834
RIGHT_ANCHOR, LEFT_ANCHOR = (0.0, 0.005, 0.2), (0.0, 0.01, 0.2)


class Minitaur(Robot):
    """Four five-bar legs, each with two motors. A position action is four swings, then four extensions.

    It takes the settings of any robot but `joints`, `pose` and `feet`, which its linkages fix.
    """

    foot_tip = RIGHT_ANCHOR

    def __init__(self, world: World, urdf: Path | None, /, **settings: Any) -> None:
        for name in ("joints", "pose", "feet"):
            if settings.pop(name, None) is not None:
                raise UserError(f"env.robot.{name}: the Minitaur's linkages fix this. Remove the key.")
        super().__init__(world, urdf, joints=MOTORS, **settings)
        for right, left in self.feet.values():  # A URDF is a tree, so the loops are closed here.
            self.client.createConstraint(
                self.body,
                right,
                self.body,
                left,
                pybullet.JOINT_POINT2POINT,
                (0, 0, 0),
                RIGHT_ANCHOR,
                LEFT_ANCHOR,
            )

    def position_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        motors = np.arange(len(MOTORS))
        matrix = np.zeros((len(MOTORS), 2 * len(LEGS)))
        matrix[motors, motors // 2] = SWING_SIGNS * self.travel
        matrix[motors, len(LEGS) + motors // 2] = -self.travel
        names = [f"{leg}_{motion}" for motion in ("swing", "extension") for leg in LEGS]
        return names, np.full(len(MOTORS), 5 * np.pi / 8), matrix

    def _choose_pose(self, given: PerJoint) -> None:
        self.directions = DIRECTIONS
        self.rest = np.full(len(MOTORS), REST_MOTOR)
        knees = [self._knee(leg, side) for leg in LEGS for side in "LR"]
        self._pose = dict(zip(knees, (DIRECTIONS * REST_KNEE).tolist(), strict=True))

    def _choose_feet(self, patterns: list[str] | None) -> dict[str, list[int]]:
        return {leg: [self._knee(leg, "R"), self._knee(leg, "L")] for leg in LEGS}

    def _knee(self, leg: str, side: str) -> int:
        return self.movable[f"knee_{leg}{side}_link"].index
