"""Motors at work in an engine. A driver holds what changes, so that the robot's `Motor` does not."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from rl_lab.core.state import Stateful
from rl_lab.physics import mechanics
from rl_lab.physics.engine import Engine, JointState, Law, clip
from rl_lab.physics.records import Rows
from rl_lab.robots.model.articulation import Articulation

Mode = Literal["position", "velocity", "torque"]


@dataclass(eq=False)
class Driver(Stateful, ABC):
    """All the motors of every env. Arrays are (envs, actuated joints)."""

    robot: Articulation
    engine: Engine
    mode: Mode
    kp: np.ndarray
    kd: np.ndarray

    @abstractmethod
    def reset(self, env_ids: np.ndarray) -> None:
        """Forget these envs' last episodes, and take up their parameters."""

    @abstractmethod
    def drive(self, targets: np.ndarray, steps: int) -> np.ndarray:
        """Hold the targets for some physics steps. Returns which envs diverged."""

    def torques(self, joints: JointState, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The torques of the last physics step: as delivered, and as the driver reports them."""
        delivered = self.robot.actuated(joints.torque)
        return delivered, delivered

    def _gains(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        parameters = self.engine.parameters
        return self.kp * parameters.kp_factors[rows], self.kd * parameters.kd_factors[rows]


class SpeedLine(NamedTuple):
    """A motor's torque-speed limit. The speed is infinite for a joint that has none."""

    stall_torque: np.ndarray
    no_load_speed: np.ndarray


@dataclass(eq=False)
class PdDriver(Driver):
    """Hands the gains to the engine's own servos.

    holding: (3, movable joints) The kp, kd and torque limit of each held joint, and zero for the others.
    """

    max_torque: np.ndarray
    holding: np.ndarray
    line: SpeedLine | None = None

    def __post_init__(self) -> None:
        robot = self.robot
        self._held_pose = np.where(self.holding[0] > 0, robot.pose, 0.0)
        if self.line:
            response = mechanics.inverse_inertia(robot.description, robot.pose, robot.fixed_base).diagonal()
            # Halved, since the inertia changes with the pose and with the other joints' motors.
            self._steadying = 1 / (2 * robot.physics.time_step * response[robot.indices])

    def reset(self, env_ids: np.ndarray) -> None:
        kp, kd, strength = *self._gains(env_ids), self.engine.parameters.strength[env_ids]
        gains = kp * strength, self._engine_kd(kd * strength, strength), self.max_torque * strength
        kp, kd, limit = np.abs(self.robot.spread(np.array(gains))) + self.holding[:, None]
        self.engine.set_gains(kp, kd, limit, env_ids)

    def drive(self, targets: np.ndarray, steps: int) -> np.ndarray:
        robot, none = self.robot, np.zeros(targets.shape)
        position, velocity, torque = none, none, none
        if self.mode == "torque":
            torque = targets * self.engine.parameters.strength
        elif self.mode == "velocity":
            velocity = targets
        else:
            position, velocity = targets, np.where(robot.wheels, targets, 0.0)
        step = partial(self.engine.step, steps, position=robot.spread(position) + self._held_pose)
        if self.line:
            return step(law=self._within_line(self.line, position, velocity, torque))
        return step(velocity=robot.spread(velocity), torque=robot.spread(torque))

    def _engine_kd(self, kd: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """The line is worked out from a step's first velocity. If it is steep, a light link would overshoot
        the no-load speed and chatter. More damping of the change within a step prevents that, as a rotor's
        inertia does, and leaves every steady torque as it is.
        """
        if not self.line:
            return kd
        return np.maximum(kd, strength * self.line.stall_torque / self.line.no_load_speed - self._steadying)

    def _within_line(
        self, line: SpeedLine, position: np.ndarray, velocity: np.ndarray, torque: np.ndarray
    ) -> Law:
        """What to add to the engine's servo, so that each step starts with a torque within the line."""
        robot, strength = self.robot, self.engine.parameters.strength
        kp, kd = (gain * strength for gain in self._gains(slice(None)))
        engine_kd, slope = self._engine_kd(kd, strength), strength * line.stall_torque / line.no_load_speed
        stall = np.where(np.isfinite(line.no_load_speed), strength * line.stall_torque, np.inf)

        def law(positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
            spring, speed = kp * (position - robot.actuated(positions)), robot.actuated(velocities)
            wanted = spring + kd * (velocity - speed) + torque
            allowed = clip(wanted + slope * speed, stall) - slope * speed
            return robot.spread(allowed - (spring - engine_kd * speed))

        return law


@dataclass(eq=False)
class DcDriver(Driver):
    """Works out the torque before each physics step. The constants are those of PyBullet's Minitaur."""

    saved = ("_duty", "_hot_steps", "_working")
    RESISTANCE = 0.186
    TORQUE_CONSTANT = 0.0954
    MAX_REPORTED = 5.7
    HOT_TORQUE, HOT_SECONDS = 2.45, 1.0
    CURRENTS = np.arange(-60.0, 61.0, 10.0)
    TORQUES = np.array([-3.5, -3.25, -3, -2.45, -1.9, -1, 0, 1, 1.9, 2.45, 3, 3.25, 3.5])

    voltage: float
    damping: float
    overheat: bool

    def __post_init__(self) -> None:
        self._back_emf = self.TORQUE_CONSTANT + self.damping
        self._hot_limit = round(self.HOT_SECONDS / self.robot.physics.time_step) if self.overheat else np.inf
        self._duty, self._hot_steps, self._working = np.zeros((3, self.engine.num_envs, len(self.kp)))

    def reset(self, env_ids: np.ndarray) -> None:
        self._duty[env_ids], self._hot_steps[env_ids], self._working[env_ids] = 0, 0, 1

    def drive(self, targets: np.ndarray, steps: int) -> np.ndarray:
        robot, gains = self.robot, self._gains(slice(None))

        def law(positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
            return robot.spread(
                self.advance(targets, robot.actuated(positions), robot.actuated(velocities), *gains)
            )

        return self.engine.step(steps, law=law)

    def advance(
        self, targets: np.ndarray, angles: np.ndarray, velocities: np.ndarray, kp: np.ndarray, kd: np.ndarray
    ) -> np.ndarray:
        """The torques for one physics step, which also heats the motors."""
        self._duty = clip(self._wanted_duty(targets, angles, velocities, kp, kd), 1.0)
        # The torque curve is flat beyond 60 A, or 11 V, so the driver's limit of 50 V never shows.
        current = (self.voltage * self._duty - self._back_emf * velocities) / self.RESISTANCE
        torques = np.interp(current, self.CURRENTS, self.TORQUES)
        self._hot_steps = np.where(np.abs(torques) > self.HOT_TORQUE, self._hot_steps + 1, 0.0)
        self._working[self._hot_steps > self._hot_limit] = 0.0
        return torques * self._working * self.engine.parameters.strength

    def torques(self, joints: JointState, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        # The driver knows its duty cycle but not the back EMF.
        reported = self.TORQUE_CONSTANT * self.voltage / self.RESISTANCE * self._duty[rows]
        return self.robot.actuated(joints.torque), clip(reported, self.MAX_REPORTED)

    def _wanted_duty(
        self, targets: np.ndarray, angles: np.ndarray, velocities: np.ndarray, kp: np.ndarray, kd: np.ndarray
    ) -> np.ndarray:
        if self.mode == "torque":
            current = np.interp(targets, self.TORQUES, self.CURRENTS)
            return (current * self.RESISTANCE + self.TORQUE_CONSTANT * velocities) / self.voltage
        holding = kp * (targets - angles) - kd * velocities
        if self.mode == "position" and not self.robot.has_wheels:
            return holding
        turning = kd * (targets - velocities) + self.TORQUE_CONSTANT * targets / self.voltage
        return np.where(self.robot.wheels | (self.mode == "velocity"), turning, holding)
