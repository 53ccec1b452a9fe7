"""Motor models: from a position, velocity or torque target to a torque, at every physics step."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.settings import NonNegative, Positive
from rl_lab.envs.bullet.names import NonNegativePerJoint, PositivePerJoint, per_joint

if TYPE_CHECKING:
    from rl_lab.envs.bullet.robot import Robot

Mode = Literal["position", "velocity", "torque"]


def clip(values: np.ndarray, limit: Any) -> np.ndarray:
    """Limit to ±`limit`. Several times faster than `np.clip` on a few numbers."""
    return np.minimum(np.maximum(values, -limit), limit)


class Motor(ABC):
    """All of a robot's motors."""

    max_torque: np.ndarray
    """The torque target for an action of 1."""
    strength: float | np.ndarray = 1.0
    """A factor on the delivered torque, for randomisers to set."""

    @abstractmethod
    def reset(self) -> None:
        """Forget the last episode."""

    @abstractmethod
    def drive(self, mode: Mode, targets: np.ndarray) -> None:
        """Apply torques for one physics step."""

    @abstractmethod
    def torques(self) -> tuple[np.ndarray, np.ndarray]:
        """The torques of the last physics step: as delivered, and as the motor's driver reports them."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The control law and gains that a real robot must copy."""


class PdMotor(Motor):
    """An ideal servo: torque = kp (target - angle) - kd velocity, or kd (target - velocity), up to a limit.

    kp: Stiffness per joint, in N·m/rad or N/m. The default suits the robot's weight, size and inertia.
    kd: Damping per joint, in N·m·s/rad or N·s/m. The default is about kp times 0.04 s.
    max_torque: The limit per joint. The default is the URDF's effort or, failing that, suits the robot's
        weight and size.
    """

    STABLE = 2.0

    def __init__(
        self,
        robot: "Robot",
        *,
        kp: PositivePerJoint = None,
        kd: NonNegativePerJoint = None,
        max_torque: PositivePerJoint = None,
    ) -> None:
        self._robot = robot
        names, key = robot.joint_names, "env.robot.motor"
        weight = 9.81 * robot.mass
        load = np.where(robot.slides, weight, weight * robot.size)
        firm = np.where(robot.slides, 20 * load / robot.size, 2 * load)
        step = robot.world.physics.time_step
        self._response = robot.inverse_inertia() * step
        # A spring is stable in discrete time while the eigenvalues of kp times this stay small.
        give = self._response * step
        self.kp = per_joint(kp, names, np.minimum(firm, 1 / np.abs(give).sum(axis=1)), f"{key}.kp")
        self.kd = per_joint(kd, names, 0.04 * per_joint(kp, names, firm, f"{key}.kp"), f"{key}.kd")
        efforts = np.array([joint.effort for joint in robot.joints])
        usual_torque = np.where(efforts > 0, efforts, np.where(robot.slides, 2 * load, load / 2))
        self.max_torque = per_joint(max_torque, names, usual_torque, f"{key}.max_torque")
        self._zeros = np.zeros(len(names))
        self._implicit_kd = np.diag(self.kd) @ np.linalg.inv(np.eye(len(names)) + self._response * self.kd)

        excess = np.abs(np.linalg.eigvals(give * self.kp)).max() / self.STABLE
        if excess > 1:
            raise UserError(
                f"{key}.kp={kp}: '{names[np.argmax(np.diag(give) * self.kp)]}' moves too little mass for "
                f"this gain, and would chatter. Divide kp by {1.1 * excess:.2g}, or set "
                f"env.physics.time_step={0.9 * step / excess**0.5:.2g} and raise env.action.repeat to match."
            )

    def reset(self) -> None:
        self._direct = self._last_velocities = self._zeros
        self._braked = False

    def drive(self, mode: Mode, targets: np.ndarray) -> None:
        robot, limit = self._robot, self.max_torque
        # Held for a whole step, a damping torque can reverse a light link and feed it energy. So the solver
        # applies that part, as a brake that stops at the target velocity.
        if mode == "velocity":
            robot.brake(clip(self.kd * (targets - robot.velocities), limit) * self.strength, targets)
        elif mode == "position":
            spring = self.kp * (targets - robot.angles)
            direct = clip(spring, limit) * self.strength
            whole = clip(spring - self._damping(direct), limit) * self.strength
            robot.apply_torques(direct)
            robot.brake(whole - direct, self._zeros)
            self._direct = direct
        else:
            self._direct = clip(targets, limit) * self.strength
            robot.apply_torques(self._direct)
        self._braked = mode != "torque"

    def _damping(self, spring: np.ndarray) -> np.ndarray:
        """kd times the velocity at the coming step's end, if outside forces stay as they were in the last.

        The present velocity would make a light link start and stop on alternate steps.
        """
        velocities, before = self._robot.velocities, self._last_velocities
        self._last_velocities = velocities
        undamped = 2 * velocities - before + self._response @ (spring - self.torques()[0])
        return self._implicit_kd @ undamped

    def torques(self) -> tuple[np.ndarray, np.ndarray]:
        torques = self._direct + self._robot.brake_torques if self._braked else self._direct
        return torques, torques

    def describe(self) -> dict[str, Any]:
        return {
            "law": {
                "position": "torque = clip(kp * (target - angle) - kd * velocity, max_torque)",
                "velocity": "torque = clip(kd * (target - velocity), max_torque)",
                "torque": "torque = clip(target, max_torque)",
            },
            "kp": self.kp.tolist(),
            "kd": self.kd.tolist(),
            "max_torque": self.max_torque.tolist(),
        }


class DcMotor(Motor):
    """The Minitaur's direct-drive motor: PD control of the duty cycle, back EMF and a saturating torque.

    The constants are those of PyBullet's model of it.

    kp: Duty cycle for each radian of error, per joint.
    kd: Duty cycle for each rad/s, per joint.
    voltage: The battery's, in volts.
    damping: Viscous loss, in V·s/rad.
    overheat: Whether a motor that stays above 2.45 N·m for a second shuts off until the next reset.
    """

    RESISTANCE = 0.186
    TORQUE_CONSTANT = 0.0954
    MAX_REPORTED = 5.7
    HOT_TORQUE, HOT_SECONDS = 2.45, 1.0
    CURRENTS = np.arange(-60.0, 61.0, 10.0)
    TORQUES = np.array([-3.5, -3.25, -3, -2.45, -1.9, -1, 0, 1, 1.9, 2.45, 3, 3.25, 3.5])

    def __init__(
        self,
        robot: "Robot",
        *,
        kp: PositivePerJoint = 1.0,
        kd: NonNegativePerJoint = 0.02,
        voltage: Positive = 16.0,
        damping: NonNegative = 0.0,
        overheat: bool = True,
    ) -> None:
        self._robot = robot
        ones = np.ones(len(robot.joints))
        self.kp = per_joint(kp, robot.joint_names, ones, "env.robot.motor.kp")
        self.kd = per_joint(kd, robot.joint_names, 0.02 * ones, "env.robot.motor.kd")
        self.max_torque = self.TORQUES[-1] * ones
        self._voltage, self._back_emf = voltage, self.TORQUE_CONSTANT + damping
        self._hot_limit = round(self.HOT_SECONDS / robot.world.physics.time_step) if overheat else np.inf

    def reset(self) -> None:
        self._duty = self._delivered = np.zeros_like(self.kp)
        self._hot_steps = np.zeros_like(self.kp)
        self._working = np.ones_like(self.kp)

    def drive(self, mode: Mode, targets: np.ndarray) -> None:
        velocities = self._robot.velocities
        if mode == "position":
            duty = self.kp * (targets - self._robot.angles) - self.kd * velocities
        elif mode == "velocity":
            duty = self.kd * (targets - velocities) + self.TORQUE_CONSTANT * targets / self._voltage
        else:
            current = np.interp(targets, self.TORQUES, self.CURRENTS)
            duty = (current * self.RESISTANCE + self.TORQUE_CONSTANT * velocities) / self._voltage
        self._duty = clip(duty, 1.0)
        # The torque curve is flat beyond 60 A, or 11 V, so the driver's limit of 50 V never shows.
        current = (self._voltage * self._duty - self._back_emf * velocities) / self.RESISTANCE
        torques = np.interp(current, self.CURRENTS, self.TORQUES)
        self._hot_steps = (self._hot_steps + 1) * (np.abs(torques) > self.HOT_TORQUE)
        self._working *= self._hot_steps <= self._hot_limit
        self._delivered = torques * self._working * self.strength
        self._robot.apply_torques(self._delivered)

    def torques(self) -> tuple[np.ndarray, np.ndarray]:
        # The driver knows its duty cycle but not the back EMF.
        reported = self.TORQUE_CONSTANT * self._voltage / self.RESISTANCE * self._duty
        return self._delivered, clip(reported, self.MAX_REPORTED)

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
            "torque_constant": self.TORQUE_CONSTANT,
        }
