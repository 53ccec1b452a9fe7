"""Motor models: from a position, velocity or torque target to a torque, at every physics step."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.settings import NonNegative, Positive
from rl_lab.core.state import Stateful
from rl_lab.physics import mechanics
from rl_lab.physics.engine import Engine, JointState, clip
from rl_lab.robots.model import guesses
from rl_lab.robots.model.names import NonNegativePerJoint, PositivePerJoint, per_joint

if TYPE_CHECKING:
    from rl_lab.robots.robot import Robot

Mode = Literal["position", "velocity", "torque"]


class Motor(Stateful, ABC):
    """All of a robot's motors, in every copy. Arrays are (copies, actuated joints)."""

    saved: ClassVar[tuple[str, ...]] = ("_strength",)
    max_torque: np.ndarray
    """The torque target for an action of 1."""
    _gain_factors: np.ndarray | None = None

    def __init__(self, robot: "Robot") -> None:
        self._robot = robot

    def attach(self, engine: Engine, mode: Mode) -> None:
        """Drive this engine's copies from now on, with targets of this kind."""
        self._engine, self._mode = engine, mode
        self._strength = np.ones((engine.num_copies, len(self.max_torque)))

    def reset(self, strength: np.ndarray, copies: np.ndarray) -> None:
        """Forget these copies' last episodes, and scale the torque of their next by `strength`."""
        self._strength[copies] = strength

    def scale_gains(self, kp: np.ndarray, kd: np.ndarray, copies: np.ndarray) -> None:
        """Put these factors on the gains, from these copies' next reset."""
        if self._gain_factors is None:
            self._gain_factors = np.ones((2, *self._strength.shape))
        self._gain_factors[:, copies] = kp, kd

    def _scaled(
        self, kp: np.ndarray, kd: np.ndarray, copies: np.ndarray | slice
    ) -> tuple[np.ndarray, np.ndarray]:
        factors = self._gain_factors
        return (kp, kd) if factors is None else (kp * factors[0, copies], kd * factors[1, copies])

    def _saved_names(self) -> list[str]:
        names = super()._saved_names()
        if self._gain_factors is not None:
            names.append("_gain_factors")
        return names

    @abstractmethod
    def drive(self, targets: np.ndarray, steps: int) -> np.ndarray:
        """Hold the targets for some physics steps. Returns which copies diverged."""

    def torques(self, joints: JointState, copies: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """The torques of the last physics step: as delivered, and as the motor's driver reports them."""
        delivered = self._robot.actuated(joints.torque)
        return delivered, delivered

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The control law and gains that a real robot must copy."""


class PdMotor(Motor):
    """An ideal servo: torque = kp (target - angle) - kd velocity, or kd (target - velocity), up to a limit.

    kp: Stiffness per joint, in N·m/rad or N/m. The default suits the robot's weight, size and inertia.
    kd: Damping per joint, in N·m·s/rad or N·s/m. The default suits kp and the inertia.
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
        super().__init__(robot)
        names, key = robot.joint_names, "env.robot.motor"
        setting = robot.description, names, robot.pose, robot.fixed_base, robot.physics.time_step
        gains = guesses.guess_gains(*setting)
        self.kp = robot.per_joint(f"{key}.kp", kp, gains.value.kp, gains.reason)
        usual_kd = gains.value.kd if kp is None else guesses.damping_for(*setting, self.kp)
        self.kd = robot.per_joint(f"{key}.kd", kd, usual_kd, gains.reason)
        has_effort = np.isfinite([joint.effort for joint in robot.joints])
        self.max_torque = robot.per_joint(
            f"{key}.max_torque", max_torque, gains.value.max_torque, gains.reason, has_effort
        )
        self._given_kp = kp

    def attach(self, engine: Engine, mode: Mode) -> None:
        super().attach(engine, mode)
        self._springs = (mode == "position") & ~self._robot.wheels
        if mode == "position":
            self._refuse_chatter()

    def reset(self, strength: np.ndarray, copies: np.ndarray) -> None:
        super().reset(strength, copies)
        kp, kd = self._scaled(self.kp, self.kd, copies)
        gains = kp * self._springs, kd * (self._mode != "torque"), self.max_torque
        kp, kd, limit = (np.abs(self._robot.spread(gain * strength)) for gain in gains)
        self._engine.set_gains(kp, kd, limit, copies)

    def drive(self, targets: np.ndarray, steps: int) -> np.ndarray:
        robot, step = self._robot, self._engine.step
        if self._mode == "torque":
            return step(steps, torque=robot.spread(targets * self._strength))
        if self._mode == "velocity":
            return step(steps, velocity=robot.spread(targets))
        velocities = robot.spread(targets * robot.wheels) if robot.has_wheels else 0.0
        return step(steps, position=robot.spread(targets), velocity=velocities)

    def _refuse_chatter(self) -> None:
        """A spring is stable in discrete time while kp times the step squared, over the inertia, is small."""
        robot, step = self._robot, self._robot.physics.time_step
        inertia = mechanics.mass_matrix(robot.description, robot.pose, robot.fixed_base)
        rows = robot.indices if robot.fixed_base else robot.indices + 6

        def give(damping: np.ndarray | float) -> np.ndarray:
            damped = inertia.copy()
            damped[rows, rows] += step * damping / 2  # Implicit damping steadies a spring as inertia does.
            return np.linalg.inv(damped)[np.ix_(rows, rows)] * step**2 * self.kp * self._springs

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

    saved = ("_duty", "_hot_steps", "_working")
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
        super().__init__(robot)
        ones = np.ones(len(robot.joints))
        self.kp = per_joint(kp, robot.joint_names, ones, "env.robot.motor.kp")
        self.kd = per_joint(kd, robot.joint_names, 0.02 * ones, "env.robot.motor.kd")
        self.max_torque = self.TORQUES[-1] * ones
        self._voltage, self._back_emf = voltage, self.TORQUE_CONSTANT + damping
        self._hot_limit = round(self.HOT_SECONDS / robot.physics.time_step) if overheat else np.inf

    def attach(self, engine: Engine, mode: Mode) -> None:
        super().attach(engine, mode)
        self._duty, self._hot_steps, self._working = np.zeros((3, *self._strength.shape))

    def reset(self, strength: np.ndarray, copies: np.ndarray) -> None:
        super().reset(strength, copies)
        self._duty[copies], self._hot_steps[copies], self._working[copies] = 0, 0, 1

    def drive(self, targets: np.ndarray, steps: int) -> np.ndarray:
        robot = self._robot

        def law(positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
            return robot.spread(self.advance(targets, robot.actuated(positions), robot.actuated(velocities)))

        return self._engine.step(steps, law=law)

    def advance(self, targets: np.ndarray, angles: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """The torques for one physics step, which also heats the motors."""
        self._duty = clip(self._wanted_duty(targets, angles, velocities), 1.0)
        # The torque curve is flat beyond 60 A, or 11 V, so the driver's limit of 50 V never shows.
        current = (self._voltage * self._duty - self._back_emf * velocities) / self.RESISTANCE
        torques = np.interp(current, self.CURRENTS, self.TORQUES)
        self._hot_steps = (self._hot_steps + 1) * (np.abs(torques) > self.HOT_TORQUE)
        self._working *= self._hot_steps <= self._hot_limit
        return torques * self._working * self._strength

    def _wanted_duty(self, targets: np.ndarray, angles: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        if self._mode == "torque":
            current = np.interp(targets, self.TORQUES, self.CURRENTS)
            return (current * self.RESISTANCE + self.TORQUE_CONSTANT * velocities) / self._voltage
        kp, kd = self._scaled(self.kp, self.kd, slice(None))
        holding = kp * (targets - angles) - kd * velocities
        if self._mode == "position" and not self._robot.has_wheels:
            return holding
        turning = kd * (targets - velocities) + self.TORQUE_CONSTANT * targets / self._voltage
        return np.where(self._robot.wheels | (self._mode == "velocity"), turning, holding)

    def torques(self, joints: JointState, copies: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        # The driver knows its duty cycle but not the back EMF.
        reported = self.TORQUE_CONSTANT * self._voltage / self.RESISTANCE * self._duty[copies]
        return self._robot.actuated(joints.torque), clip(reported, self.MAX_REPORTED)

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
