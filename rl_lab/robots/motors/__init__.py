"""Motor models: from a position, velocity or torque target to a torque, at every physics step."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from rl_lab.core.errors import UserError, listed
from rl_lab.core.settings import NonNegative, Positive
from rl_lab.physics import mechanics
from rl_lab.physics.description import Joint
from rl_lab.physics.engine import Engine
from rl_lab.robots.model.articulation import Articulation
from rl_lab.robots.model.guesses import Guess, Guesses, guess_gains
from rl_lab.robots.model.immutable import Immutable
from rl_lab.robots.model.names import NonNegativePerJoint, PerJoint, PositivePerJoint, per_joint
from rl_lab.robots.motors.drivers import DcDriver, Driver, Mode, PdDriver, SpeedLine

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

    def describe_holding(self, joint: str) -> dict[str, Any]:
        """The gains with which one of `robot.held` is held."""
        raise UserError(
            f"env.robot.other_joints: {type(self).__name__} cannot hold '{joint}'. Set it to lock or free."
        )


class PdMotor(Motor):
    """An ideal servo: torque = kp (target - angle) - kd velocity, or kd (target - velocity), up to a limit.

    A mapping of gains or torque limits may name held joints too.

    kp: Stiffness per joint, in N·m/rad or N/m. The default is an MJCF's own, or else suits the robot's
        weight, size and inertia.
    kd: Damping per joint, in N·m·s/rad or N·s/m. The default is an MJCF's own with its kp, or else suits kp
        and the inertia.
    gains: `guess` sets aside an MJCF's kp and kd, which are often meant for posing and not for walking.
    max_torque: The limit per joint. The default is the URDF's effort or, failing that, suits the robot's
        weight and size.
    no_load_speed: Per joint, in rad/s or m/s. The torque that a motor can drive with falls along a line from
        `stall_torque` at a standstill to zero at this speed. Null has no such limit.
    stall_torque: Per joint. `max_torque` still caps the line, and is the default.
    """

    STABLE = 2.0

    def __init__(
        self,
        robot: Articulation,
        *,
        kp: PositivePerJoint = None,
        kd: NonNegativePerJoint = None,
        gains: Literal["file", "guess"] = "file",
        max_torque: PositivePerJoint = None,
        no_load_speed: PositivePerJoint = None,
        stall_torque: PositivePerJoint = None,
    ) -> None:
        description, count, guessed = robot.description, len(robot.joints), Guesses()
        names = [*robot.joint_names, *robot.held]
        joints = [description.movable[description.joint_index[name]] for name in names]
        guess = partial(
            guess_gains,
            description,
            names,
            robot.pose,
            robot.fixed_base,
            robot.physics.time_step,
            held=robot.held,
        )
        usual = guess()
        file_kp, file_kd = file_gains(joints)
        reason = usual.reason
        if gains == "guess" and not np.isnan(file_kd).all():
            reason += ", in place of the file's"
            file_kp[:] = file_kd[:] = np.nan

        def choose(name: str, given: PerJoint, default: np.ndarray, in_file: np.ndarray) -> np.ndarray:
            """`default` stands in where nothing is given. It is a guess unless it is in the file."""
            values = _given(robot, given, name)
            is_guess = np.isnan(values) & ~in_file
            values = np.where(np.isnan(values), default, values)
            if is_guess[count:].any():
                by_name = {names[place]: float(values[place]) for place in np.flatnonzero(is_guess)}
                guessed[f"{_KEY}.{name}"] = Guess(by_name, reason)
            elif is_guess.any():
                guessed[f"{_KEY}.{name}"] = Guess(values[:count], reason)
            return values

        has_kd = ~np.isnan(file_kd)
        all_kp = choose("kp", kp, np.where(np.isnan(file_kp), usual.value.kp, file_kp), has_kd)
        keeps_kd = has_kd & (np.isnan(file_kp) | (all_kp == file_kp))
        usual_kd = usual.value.kd if kp is None else guess(all_kp).value.kd
        all_kd = choose("kd", kd, np.where(keeps_kd, file_kd, usual_kd), keeps_kd)
        direct = [bool(joint.actuator and joint.actuator.kind == "direct") for joint in joints]
        all_kp[direct] = all_kd[direct] = 1.0  # These pass a target on as it is.
        self._as_in_file = ((keeps_kd & (all_kd == file_kd)) | direct)[:count]
        has_effort = np.isfinite([joint.effort for joint in joints])
        scales = choose("max_torque", max_torque, usual.value.max_torque, has_effort | has_kd)
        # A servo that its file leaves unlimited stays so. Its `max_torque` is then only a scale.
        unlimited = has_kd & ~has_effort & np.isnan(_given(robot, max_torque, "max_torque"))
        limits = np.where(unlimited, np.inf, scales)
        self.kp, self.kd, self.max_torque = all_kp[:count], all_kd[:count], scales[:count]
        self._torque_limit = limits[:count]
        self._holding = {
            name: (float(all_kp[place]), float(all_kd[place]), float(limits[place]))
            for place, name in enumerate(robot.held, count)
        }
        self._line = _speed_line(robot, no_load_speed, stall_torque, self.max_torque)
        self.guesses, self._given_kp = guessed, kp

    def driver(self, robot: Articulation, engine: Engine, mode: Mode) -> Driver:
        kp, kd = np.zeros_like(self.kp), np.zeros_like(self.kd)
        if mode != "torque":
            kd = self.kd
        if mode == "position":
            kp = np.where(robot.wheels, 0.0, self.kp)
            self._refuse_chatter(robot, np.where(self._as_in_file, 0.0, kp))
        holding = np.zeros((3, len(robot.pose)))
        for name in robot.held:
            holding[:, robot.description.joint_index[name]] = self._holding[name]
        return PdDriver(robot, engine, mode, kp, kd, self._torque_limit, holding, self._line)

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
        described: dict[str, Any] = {
            "law": {
                "position": "torque = clip(kp * (target - angle) - kd * velocity, max_torque)",
                "velocity": "torque = clip(kd * (target - velocity), max_torque)",
                "torque": "torque = clip(target, max_torque)",
            },
            "kp": self.kp.tolist(),
            "kd": self.kd.tolist(),
            "max_torque": [_finite(limit) for limit in self._torque_limit.tolist()],
        }
        if self._line:
            described["stall_torque"] = self._line.stall_torque.tolist()
            described["no_load_speed"] = [_finite(speed) for speed in self._line.no_load_speed.tolist()]
        return described

    def describe_holding(self, joint: str) -> dict[str, Any]:
        kp, kd, limit = self._holding[joint]
        return {"kp": kp, "kd": kd, "max_torque": _finite(limit)}


def _finite(limit: float) -> float | None:
    return limit if np.isfinite(limit) else None


def _given(robot: Articulation, given: PerJoint, name: str) -> np.ndarray:
    """For the actuated joints and then the held ones, which only a mapping reaches. NaN if not given."""
    names, key = [*robot.joint_names, *robot.held], f"{_KEY}.{name}"
    values = np.full(len(names), np.nan)
    if isinstance(given, dict):  # A recipe may actuate fewer joints than the robot has gains for.
        idle = (robot.description.joint_index.keys() | robot.locked.keys()) - set(names)
        return per_joint({joint: given[joint] for joint in given if joint not in idle}, names, values, key)
    values[: len(robot.joints)] = per_joint(given, robot.joint_names, values[: len(robot.joints)], key)
    return values


def _speed_line(
    robot: Articulation, no_load_speed: PerJoint, stall_torque: PerJoint, max_torque: np.ndarray
) -> SpeedLine | None:
    speeds = _given(robot, no_load_speed, "no_load_speed")[: len(robot.joints)]
    stalls = _given(robot, stall_torque, "stall_torque")[: len(robot.joints)]
    if alone := np.array(robot.joint_names)[np.isnan(speeds) & ~np.isnan(stalls)].tolist():
        raise UserError(
            f"{_KEY}.stall_torque={stall_torque}: {listed(alone)} has no {_KEY}.no_load_speed. "
            "Give both, or only max_torque."
        )
    if np.isnan(speeds).all():
        return None
    return SpeedLine(
        np.where(np.isnan(stalls), max_torque, stalls), np.where(np.isnan(speeds), np.inf, speeds)
    )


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
