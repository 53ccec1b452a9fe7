"""Domain randomisation. Each reset draws anew from the nominal values, so that they never drift."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.settings import Fraction, NonNegative, Positive
from rl_lab.core.state import Stateful
from rl_lab.physics import mechanics
from rl_lab.physics.description import Frame
from rl_lab.robots.model.names import per_joint
from rl_lab.robots.model.settings import Latency as Seconds
from rl_lab.robots.model.settings import LatencyRange, NonNegativeRange, PositiveRange
from rl_lab.robots.sim.simulation import Simulation
from rl_lab.robots.sim.streams import Streams

Spread = Fraction | dict[str, Fraction]
"""The most that a value strays either way, as a share of it: one number, or a mapping from joints."""


class Randomiser(Stateful, ABC):
    """Varies one thing between episodes, or within one. It draws from `streams` alone, to be replayed."""

    nominal: ClassVar[float | None] = None
    """The draw that changes nothing. With one, and `draw`, a curriculum can ramp it."""
    shares: np.ndarray | None = None
    """A curriculum's factor for each env on a draw's distance from `nominal`."""

    @abstractmethod
    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        """Write these envs' rows of `simulation.parameters` or `simulation.start`, at first those of all."""

    def step(self, simulation: Simulation, streams: Streams) -> None:
        """Act before a control step."""

    def draw(self, streams: Streams, env_ids: np.ndarray, low: Any, high: Any, *shape: int) -> np.ndarray:
        """(envs, *shape) uniform draws, which a curriculum brings nearer to `nominal`."""
        draws = streams.uniform(env_ids, low, high, *shape)
        if self.shares is None:
            return draws
        shares = np.expand_dims(self.shares[env_ids], tuple(range(1, draws.ndim)))
        return draws + (1 - shares) * (self.nominal - draws)


class _Factor(Randomiser):
    nominal = 1.0


class _Amount(Randomiser):
    nominal = 0.0


@dataclass(kw_only=True)
class Mass(_Factor):
    """Scales each link's mass and inertia by a factor of its own.

    range: The factor's.
    """

    range: PositiveRange = (0.8, 1.2)

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        factors = self.draw(streams, env_ids, *self.range, len(simulation.robot.links))
        simulation.parameters.mass_factors[env_ids] = factors


@dataclass(kw_only=True)
class Friction(_Factor):
    """Scales the ground's friction.

    range: The factor's.
    """

    range: NonNegativeRange = (0.75, 1.25)

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        nominal = simulation.robot.physics.friction
        simulation.parameters.ground_friction[env_ids] = nominal * self.draw(streams, env_ids, *self.range)


@dataclass(kw_only=True)
class Strength(_Factor):
    """Scales each motor's torque by a factor of its own.

    range: The factor's.
    """

    range: NonNegativeRange = (0.8, 1.2)

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        motors = len(simulation.robot.joints)
        simulation.parameters.strength[env_ids] = self.draw(streams, env_ids, *self.range, motors)


@dataclass(kw_only=True)
class Latency(_Amount):
    """Delays all of the policy's measurements by one further latency. Privileged sensors are spared.

    range: In seconds.
    """

    range: LatencyRange = (0.0, 0.04)

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        simulation.parameters.sensor_delay[env_ids] = self.draw(streams, env_ids, *self.range)


@dataclass(kw_only=True)
class ActionLatency(_Amount):
    """Delays the motors' targets, to the nearest physics step. Until the first arrives, the action is zero.

    range: In seconds, on top of `env.robot.delay`. It may exceed a control step.
    spread: A further draw of up to this many seconds, either way. The sum is at least zero.
    """

    range: LatencyRange = (0.0, 0.02)
    spread: Seconds = 0.0

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        delays = simulation.robot.delay + self.draw(streams, env_ids, *self.range)
        if self.spread:
            delays += self.draw(streams, env_ids, -self.spread, self.spread)
        simulation.parameters.action_delay[env_ids] = np.maximum(delays, 0.0)


@dataclass(kw_only=True)
class Gains(_Factor):
    """Scales each motor's gains by factors of its own. Its torque limit stays.

    kp: The range of the factor on stiffness.
    kd: The range of the factor on damping.
    """

    kp: PositiveRange = (0.9, 1.1)
    kd: PositiveRange = (0.9, 1.1)

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        parameters, motors = simulation.parameters, len(simulation.robot.joints)
        parameters.kp_factors[env_ids] = self.draw(streams, env_ids, *self.kp, motors)
        parameters.kd_factors[env_ids] = self.draw(streams, env_ids, *self.kd, motors)


@dataclass(kw_only=True)
class Payload(_Amount):
    """Adds mass to the trunk, which is the heaviest link that no joint moves, spread like its own.

    range: As a share of the whole robot's mass.
    """

    range: NonNegativeRange = (0.0, 0.2)

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        _require_floating(simulation, "payload")
        shares = self.draw(streams, env_ids, *self.range)
        simulation.parameters.payload[env_ids] = simulation.robot.mass * shares


@dataclass(kw_only=True)
class CentreOfMass(_Amount):
    """Moves the trunk's centre of mass along each of its axes.

    shift: The most, either way, as a share of the robot's size.
    """

    shift: Fraction = 0.04

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        _require_floating(simulation, "centre_of_mass")
        most = self.shift * simulation.robot.size
        simulation.parameters.trunk_shift[env_ids] = self.draw(streams, env_ids, -most, most, 3)


@dataclass(kw_only=True)
class JointFriction(_Amount):
    """Adds dry friction to each actuated joint.

    range: As a share of its motor's torque limit.
    spread: Also varies the joint's own friction by up to this share, either way. A mapping names joints.
    """

    range: NonNegativeRange = (0.0, 0.01)
    spread: Spread = 0.0

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        robot = simulation.robot
        torques = robot.motor.max_torque * self.draw(streams, env_ids, *self.range, len(robot.joints))
        added = np.abs(robot.spread(torques))
        if self.spread:
            most = _share_of(simulation, "friction", self.spread, "joint_friction.spread")
            added += self.draw(streams, env_ids, -most, most, len(most))
        simulation.parameters.added_friction[env_ids] = added


@dataclass(kw_only=True)
class JointDynamics(_Amount):
    """Varies each joint's own armature and viscous damping. A joint that has none gets none.

    armature: The most either way, as a share of the robot's value. A mapping names joints.
    damping: Likewise.
    """

    armature: Spread = 0.2
    damping: Spread = 0.2

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        most = _share_of(simulation, "armature", self.armature, "joint_dynamics.armature")
        simulation.parameters.added_armature[env_ids] = self.draw(streams, env_ids, -most, most, len(most))
        most = _share_of(simulation, "damping", self.damping, "joint_dynamics.damping")
        simulation.parameters.added_damping[env_ids] = self.draw(streams, env_ids, -most, most, len(most))


@dataclass(kw_only=True)
class EncoderBias(_Amount):
    """Miscalibrates each joint's zero, for the `motor_angle` sensor and for the joint's own servo alike.

    offset: The most, either way, in radians; for a sliding joint, as a share of the robot's size.
    """

    offset: NonNegative = 0.015

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        robot = simulation.robot
        most = self.offset * np.where(robot.slides, robot.size, 1.0)
        simulation.parameters.encoder_bias[env_ids] = self.draw(streams, env_ids, -most, most, len(most))


@dataclass(kw_only=True)
class StartingState(_Amount):
    """Starts off the rest pose. A floating base also leans and moves, as far above the ground as usual.

    joints: The most that a joint is off, either way, as a share of its `travel`. It keeps within its stops.
    tilt: The most roll, and the most pitch, in radians.
    speed: The most along each horizontal axis, in m/s.
    """

    joints: Fraction = 0.5
    tilt: NonNegative = 0.1
    speed: NonNegative = 0.3

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        robot, description = simulation.robot, simulation.robot.description
        if self.joints and robot.body.loops:
            raise UserError(
                f"env.randomisers.start.joints={self.joints}: this would tear the robot's closed linkages. "
                "Set it to 0."
            )
        offsets = self.joints * robot.travel * self.draw(streams, env_ids, -1, 1, len(robot.joints))
        angles = np.clip(robot.rest + offsets, robot.lower, robot.upper)
        joints = description.with_mimics(robot.pose + robot.spread(angles - robot.rest))
        start = simulation.start
        start.joint_positions[env_ids] = joints
        if robot.fixed_base:
            return
        leans, speeds = self.draw(streams, env_ids, -1, 1, 2, 2).swapaxes(0, 1)
        usual_lowest = mechanics.lowest_point(description, description.forward_kinematics(robot.pose))
        for env_id, (roll, pitch), pose in zip(env_ids, self.tilt * leans, joints, strict=True):
            turn = Frame(rpy=(roll, pitch, 0.0)).matrix
            lowest = mechanics.lowest_point(description, turn @ description.forward_kinematics(pose))
            start.position[env_id, 0, 2] += usual_lowest - lowest
            start.rotation[env_id, 0] = turn[:3, :3]
        start.velocity[env_ids, 0, :2] = self.speed * speeds


@dataclass(kw_only=True)
class Pushes(_Amount):
    """Shoves a floating base in a random horizontal direction.

    speed: The largest change of velocity, in m/s.
    every: The mean number of seconds between pushes. Each wait is within half of it.
    """

    speed: NonNegative = 0.5
    every: Positive = 4.0
    saved = ("_due",)

    def __post_init__(self) -> None:
        self._due = np.empty(0)

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        if not len(self._due):
            self._due = np.zeros(len(simulation.time))
        self._due[env_ids] = self._waits(env_ids, streams)

    def step(self, simulation: Simulation, streams: Streams) -> None:
        env_ids = np.flatnonzero(simulation.time >= self._due)
        if not len(env_ids) or simulation.robot.fixed_base:
            return
        self._due[env_ids] = simulation.time[env_ids] + self._waits(env_ids, streams)
        speed, angle = self.draw(streams, env_ids, 0, self.speed), streams.uniform(env_ids, 0, 2 * math.pi)
        change = speed * np.array([np.cos(angle), np.sin(angle), np.zeros_like(angle)])
        simulation.engine.push(change.T, env_ids)

    def _waits(self, env_ids: np.ndarray, streams: Streams) -> np.ndarray:
        return self.every * streams.uniform(env_ids, 0.5, 1.5)


def _share_of(simulation: Simulation, quantity: str, shares: Spread, key: str) -> np.ndarray:
    """For each movable joint, its share of its own `quantity`."""
    names, joints = simulation.robot.file_joints, simulation.robot.description.movable
    values = per_joint(shares, names, np.zeros(len(names)), f"env.randomisers.{key}")
    return np.array([getattr(joint, quantity) * values[names.index(joint.name)] for joint in joints])


def _require_floating(simulation: Simulation, name: str) -> None:
    if simulation.robot.fixed_base:
        raise UserError(f"env.randomisers.{name}: a fixed base does not feel this. Remove the randomiser.")
