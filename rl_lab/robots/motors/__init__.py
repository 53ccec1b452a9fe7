"""Motor models: from a position, velocity or torque target to a torque, at every physics step."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.settings import NonNegative, Positive
from rl_lab.physics import mechanics
from rl_lab.physics.description import Joint
from rl_lab.physics.engine import Engine
from rl_lab.robots.model.articulation import Articulation
from rl_lab.robots.model.guesses import Guess, Guesses, damping_for, guess_gains
from rl_lab.robots.model.immutable import Immutable
from rl_lab.robots.model.names import NonNegativePerJoint, PerJoint, PositivePerJoint, per_joint
from rl_lab.robots.motors.drivers import DcDriver, Driver, Mode, PdDriver

_KEY = "env.robot.motor"


class Motor(Immutable, ABC):
    """The settings of all of a robot's motors. Arrays have an entry for each actuated joint."""

    max_torque: np.ndarray
    """The torque target for an action of 1."""
    guesses: Mapping[str, Guess[Any]] = {}

    @abstractmethod
    def driver(self, robot: Articulation, engine: Engine, mode: Mode) -> Driver:
        """These motors in the engine's envs, taking targets of this kind."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The control law and gains that a real robot must copy."""


class PdMotor(Motor):
    """An ideal servo: torque = kp (target - angle) - kd velocity, or kd (target - velocity), up to a limit.

    kp: Stiffness per joint, in N·m/rad or N/m. The default is an MJCF's own, or else suits the robot's
        weight, size and inertia.
    kd: Damping per joint, in N·m·s/rad or N·s/m. The default is an MJCF's own with its kp, or else suits kp
        and the inertia.
    max_torque: The limit per joint. The default is the URDF's effort or, failing that, suits the robot's
        weight and size.
    """

    STABLE = 2.0

    def __init__(
        self,
        robot: Articulation,
        *,
        kp: PositivePerJoint = None,
        kd: NonNegativePerJoint = None,
        max_torque: PositivePerJoint = None,
    ) -> None:
        names, guessed = robot.joint_names, Guesses()
        setting = robot.description, names, robot.pose, robot.fixed_base, robot.physics.time_step
        gains = guess_gains(*setting)

        def choose(name: str, given: PerJoint, usual: np.ndarray, in_file: Any = False) -> np.ndarray:
            """`usual` stands in for the joints that are not given. It is a guess unless it is in the file."""
            if isinstance(given, dict):  # A recipe may actuate fewer joints than the robot has gains for.
                idle = robot.description.joint_index.keys() - set(names)
                given = {joint: value for joint, value in given.items() if joint not in idle}
            values = per_joint(given, names, np.full(len(names), np.nan), f"{_KEY}.{name}")
            left_out = np.isnan(values)
            values = np.where(left_out, usual, values)
            if (left_out & ~np.asarray(in_file)).any():
                guessed[f"{_KEY}.{name}"] = Guess(values, gains.reason)
            return values

        file_kp, file_kd = file_gains(robot.joints)
        has_kd = ~np.isnan(file_kd)
        self.kp = choose("kp", kp, np.where(np.isnan(file_kp), gains.value.kp, file_kp), has_kd)
        keeps_kd = has_kd & (np.isnan(file_kp) | (self.kp == file_kp))
        usual_kd = gains.value.kd if kp is None else damping_for(*setting, self.kp)
        self.kd = choose("kd", kd, np.where(keeps_kd, file_kd, usual_kd), keeps_kd)
        direct = [bool(joint.actuator and joint.actuator.kind == "direct") for joint in robot.joints]
        self.kp[direct] = self.kd[direct] = 1.0  # These pass a target on as it is.
        self._as_in_file = (keeps_kd & (self.kd == file_kd)) | direct
        has_effort = np.isfinite([joint.effort for joint in robot.joints])
        self.max_torque = choose("max_torque", max_torque, gains.value.max_torque, has_effort | has_kd)
        given = np.isfinite(per_joint(max_torque, names, np.full(len(names), np.nan), f"{_KEY}.max_torque"))
        self._torque_limit = np.where(has_kd & ~has_effort & ~given, np.inf, self.max_torque)
        """A servo that its file leaves unlimited stays so. Its `max_torque` is then only a scale."""
        self.guesses, self._given_kp = guessed, kp

    def driver(self, robot: Articulation, engine: Engine, mode: Mode) -> Driver:
        kp, kd = np.zeros_like(self.kp), np.zeros_like(self.kd)
        if mode != "torque":
            kd = self.kd
        if mode == "position":
            kp = np.where(robot.wheels, 0.0, self.kp)
            self._refuse_chatter(robot, np.where(self._as_in_file, 0.0, kp))
        return PdDriver(robot, engine, mode, kp, kd, self._torque_limit)

    def _refuse_chatter(self, robot: Articulation, kp: np.ndarray) -> None:
        """A spring is stable in discrete time while kp times the step squared, over the inertia, is small."""
        step = robot.physics.time_step
        inertia = mechanics.mass_matrix(robot.description, robot.pose, robot.fixed_base)
        rows = robot.indices if robot.fixed_base else robot.indices + 6

        def give(damping: np.ndarray | float) -> np.ndarray:
            damped = inertia.copy()
            damped[rows, rows] += step * damping / 2  # Implicit damping steadies a spring as inertia does.
            return np.linalg.inv(damped)[np.ix_(rows, rows)] * step**2 * kp

        def excess(damping: np.ndarray | float) -> float:
            return np.abs(np.linalg.eigvals(give(damping))).max() / self.STABLE

        damping = self.kd + [joint.damping for joint in robot.joints]
        if (factor := excess(damping)) > 1:
            joint = robot.joint_names[np.diag(give(damping)).argmax()]
            raise UserError(
                f"env.robot.motor.kp={self._given_kp}: '{joint}' moves too little mass for this gain, and "
                f"would chatter. Divide kp by {1.1 * factor:.2g}, raise kd, or set env.physics.time_step="
                f"{0.9 * step / excess(0.0) ** 0.5:.2g} and raise env.action.repeat to match."
            )

    def describe(self) -> dict[str, Any]:
        return {
            "law": {
                "position": "torque = clip(kp * (target - angle) - kd * velocity, max_torque)",
                "velocity": "torque = clip(kd * (target - velocity), max_torque)",
                "torque": "torque = clip(target, max_torque)",
            },
            "kp": self.kp.tolist(),
            "kd": self.kd.tolist(),
            "max_torque": [limit if np.isfinite(limit) else None for limit in self._torque_limit.tolist()],
        }


def file_gains(joints: Sequence[Joint]) -> np.ndarray:
    """The kp and the kd of an MJCF's actuators, (2, joints). NaN where the file gives none."""
    gains = [(joint.actuator.kp, joint.actuator.kd) if joint.actuator else (None, None) for joint in joints]
    return np.array(gains, float).T


class DcMotor(Motor):
    """The Minitaur's direct-drive motor: PD control of the duty cycle, back EMF and a saturating torque.

    The constants are those of PyBullet's model of it.

    kp: Duty cycle for each radian of error, per joint.
    kd: Duty cycle for each rad/s, per joint.
    voltage: The battery's, in volts.
    damping: Viscous loss, in V·s/rad.
    overheat: Whether a motor that stays above 2.45 N·m for a second shuts off until the next reset.
    """

    def __init__(
        self,
        robot: Articulation,
        *,
        kp: PositivePerJoint = 1.0,
        kd: NonNegativePerJoint = 0.02,
        voltage: Positive = 16.0,
        damping: NonNegative = 0.0,
        overheat: bool = True,
    ) -> None:
        ones = np.ones(len(robot.joints))
        self.kp = per_joint(kp, robot.joint_names, ones, f"{_KEY}.kp")
        self.kd = per_joint(kd, robot.joint_names, 0.02 * ones, f"{_KEY}.kd")
        self.max_torque = DcDriver.TORQUES[-1] * ones
        self._voltage, self._damping, self._overheat = voltage, damping, overheat

    def driver(self, robot: Articulation, engine: Engine, mode: Mode) -> Driver:
        return DcDriver(robot, engine, mode, self.kp, self.kd, self._voltage, self._damping, self._overheat)

    def describe(self) -> dict[str, Any]:
        return {
            "law": {
                "position": "duty = clip(kp * (target - angle) - kd * velocity, 1)",
                "velocity": "duty = clip(kd * (target - velocity) + torque_constant * target / voltage, 1)",
                "torque": "the duty cycle whose current gives the target torque at the present velocity",
            },
            "kp": self.kp.tolist(),
            "kd": self.kd.tolist(),
            "voltage": self._voltage,
            "torque_constant": DcDriver.TORQUE_CONSTANT,
        }
