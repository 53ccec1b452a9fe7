"""The Ghost Robotics Minitaur. Its constants are those of PyBullet's MinitaurBulletEnv-v0."""

from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.physics.engine import Loop, Physics
from rl_lab.robots.model.draft import Draft
from rl_lab.robots.model.names import PerJoint
from rl_lab.robots.robot import Robot

LEGS = ("front_left", "back_left", "front_right", "back_right")
MOTORS = [f"motor_{leg}{side}_joint" for leg in LEGS for side in "LR"]
KNEES = [f"knee_{leg}{side}_link" for leg in LEGS for side in "LR"]
DIRECTIONS = np.repeat([-1.0, 1.0], 4)  # The left side's motors are mounted mirrored.
SWING_SIGNS = np.array([1, -1, 1, -1, -1, 1, -1, 1])
REST_MOTOR, REST_KNEE = np.pi / 2, -2.1834
RIGHT_ANCHOR, LEFT_ANCHOR = (0.0, 0.005, 0.2), (0.0, 0.01, 0.2)


class Minitaur(Robot):
    """Four five-bar legs, each with two motors. A position action is four swings, then four extensions.

    It takes the settings of any robot but `joints`, `pose`, `feet` and `wheels`, which its linkages fix.

    inertia_from_file: False, since every tensor in its URDF is a placeholder of 1 kg m².
    """

    foot_tip, motor_directions = np.array(RIGHT_ANCHOR), DIRECTIONS

    def __init__(
        self, physics: Physics, urdf: Path | None, /, *, inertia_from_file: bool = False, **settings: Any
    ) -> None:
        for name in ("joints", "pose", "feet", "wheels"):
            if settings.pop(name, None) is not None:
                raise UserError(f"env.robot.{name}: the Minitaur's linkages fix this. Remove the key.")
        super().__init__(
            physics, urdf, joints=MOTORS, wheels=[], inertia_from_file=inertia_from_file, **settings
        )

    def loops(self) -> list[Loop]:
        return [Loop(right, RIGHT_ANCHOR, left, LEFT_ANCHOR) for right, left in self.feet.values()]

    def position_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        motors = np.arange(len(MOTORS))
        matrix = np.zeros((len(MOTORS), 2 * len(LEGS)))
        matrix[motors, motors // 2] = SWING_SIGNS * self.travel
        matrix[motors, len(LEGS) + motors // 2] = -self.travel
        names = [f"{leg}_{motion}" for motion in ("swing", "extension") for leg in LEGS]
        return names, np.full(len(MOTORS), 5 * np.pi / 8), matrix

    def _choose_pose(self, draft: Draft, given: PerJoint) -> np.ndarray:
        description = draft.description
        pose = np.zeros(len(description.movable))
        pose[[description.joint_index[motor] for motor in MOTORS]] = DIRECTIONS * REST_MOTOR
        pose[[description.joint_index[knee] for knee in KNEES]] = DIRECTIONS * REST_KNEE
        return pose

    def _choose_feet(self, draft: Draft, patterns: list[str] | None) -> dict[str, list[int]]:
        carried = {joint.name: self.links[joint.child] for joint in self.description.joints}
        return {leg: [carried[f"knee_{leg}{side}_link"] for side in "RL"] for leg in LEGS}
