"""The simulated robot with its base fixed, replaying a log's targets under many guesses at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.sparse.csgraph import connected_components

from rl_lab.core.errors import UserError
from rl_lab.data.logs.joints import JointLog
from rl_lab.physics.engine import FLAT
from rl_lab.physics.mujoco import MujocoEngine
from rl_lab.robots.motors import PdMotor
from rl_lab.robots.motors.drivers import Driver
from rl_lab.robots.robot import Robot

QUANTITIES = ("armature", "damping", "friction")
VELOCITY_SECONDS = 0.02
"""The stretch of a log whose slope is the starting velocity."""


@dataclass(frozen=True)
class Dynamics:
    """What is fitted. `joints` is (quantities, the log's joints), and `delay` is in seconds."""

    joints: np.ndarray
    delay: float

    @classmethod
    def of(cls, robot: Robot, names: Sequence[str]) -> Self:
        joints = [robot.joints[robot.joint_names.index(name)] for name in names]
        return cls(np.array([[getattr(joint, each) for joint in joints] for each in QUANTITIES]), robot.delay)


class Rig:
    """Holds the base in the air, or where it is bolted. Joints that a log lacks hold the rest pose."""

    def __init__(
        self, robot: Robot, time_step: float, self_collision: bool = False, in_air: bool = True
    ) -> None:
        self.robot, self.time_step = robot.with_scene(FLAT), time_step
        self._start, description = self.robot.rest_state(1), robot.description
        if in_air:
            self._start.position[0, 0, 2] += 10 * robot.size
        if in_air and description.source:  # An MJCF's fixed base is a part of its model.
            mount = np.eye(4)
            mount[:3, :3], mount[:3, 3] = self._start.rotation[0, 0], self._start.position[0, 0]
            description = replace(description, source=replace(description.source, mount=mount))
        self._body = replace(
            robot.body, description=description, fixed_base=True, self_collision=self_collision
        )
        self._drivers: dict[int, Driver] = {}

    def replay(self, log: JointLog, guesses: Sequence[Dynamics]) -> np.ndarray:
        """(guesses, rows, joints) The positions at the log's times, from its targets and first positions."""
        driver, joints = self._driver(len(guesses)), self.robot.indices[columns(self.robot, log.joints)]
        nominal = Dynamics.of(self.robot, log.joints)
        added = np.stack([guess.joints - nominal.joints for guess in guesses], axis=1)
        for quantity, values in zip(QUANTITIES, added, strict=True):
            getattr(driver.engine.parameters, f"added_{quantity}")[:, joints] = values
        delays = np.array([guess.delay for guess in guesses])
        return np.concatenate([self._replay_piece(driver, piece, delays) for piece in log.pieces()], axis=1)

    def _replay_piece(self, driver: Driver, log: JointLog, delays: np.ndarray) -> np.ndarray:
        robot, motors = self.robot, columns(self.robot, log.joints)
        joints = robot.indices[motors]
        steps = max(math.ceil(np.ptp(log.time) / self.time_step), 1)
        times = log.time[0] + self.time_step * np.arange(steps + 1)
        # A step's mean target moves smoothly with the delay, where one rounded to steps has no gradient.
        distinct, delay_of_env = np.unique(delays, return_inverse=True)
        targets = np.tile(robot.position_map()[1], (steps, len(distinct), 1))
        targets[..., motors] = np.stack([log.mean_targets(times - delay) for delay in distinct], axis=1)

        start = self._start[np.zeros(len(delays), int)]
        start.joint_positions[:, joints] = log.position[0]
        first = log[: max(round(VELOCITY_SECONDS / log.interval), 1) + 1]
        if len(first.time) > 1:
            start.joint_velocities[:, joints] = np.polyfit(first.time - times[0], first.position, 1)[0]
        driver.reset(np.arange(len(delays)))
        driver.engine.set_state(start)

        reached = np.empty((steps + 1, len(delays), len(joints)))
        reached[0] = log.position[0]
        for step in range(steps):
            driver.drive(targets[step, delay_of_env], 1)
            reached[step + 1] = driver.engine.joints().position[:, joints]
        return make_interp_spline(times, reached, k=1)(log.time).swapaxes(0, 1)

    def _driver(self, num_envs: int) -> Driver:
        if num_envs not in self._drivers:
            robot = self.robot
            physics = replace(robot.physics, time_step=self.time_step)
            # It is abstract, but gives the subclass that suits the robot's file.
            engine = MujocoEngine(self._body, physics, num_envs, scene=robot.scene)  # type: ignore[abstract]
            try:
                self._drivers[num_envs] = robot.motor.driver(robot, engine, "position")
            except UserError as error:
                raise UserError(f"{error}\nFor a geared motor, give a first env.robot.armature.") from None
        return self._drivers[num_envs]


def servos(robot: Robot) -> PdMotor:
    assert isinstance(robot.motor, PdMotor)
    return robot.motor


def columns(robot: Robot, names: Sequence[str]) -> list[int]:
    """These joints' places among the actuated ones."""
    return [robot.joint_names.index(name) for name in names]


def limbs(robot: Robot, names: Sequence[str]) -> np.ndarray:
    """A number for each of these joints. On a fixed base, joints with different numbers feel no other."""
    moves = robot.description.moves
    _, labels = connected_components(moves @ moves.T)
    return labels[robot.indices[columns(robot, names)]]


def fittable_joints(robot: Robot) -> list[str]:
    """The real joints that take position targets, outside closed linkages."""
    moves, source = robot.description.moves, robot.description.source
    in_loop = np.zeros(len(moves), bool)
    for loop in robot.body.loops:
        in_loop |= moves[:, loop.link] != moves[:, loop.other_link]
    return [
        joint.name
        for joint, index, wheel in zip(robot.joints, robot.indices, robot.wheels, strict=True)
        if not wheel
        and not in_loop[index]
        and (not joint.actuator or joint.actuator.kind in ("position", "torque"))
        and (not source or source.spec.joint(joint.name))
    ]
