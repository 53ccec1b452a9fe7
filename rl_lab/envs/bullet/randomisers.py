"""Changes to the physics, drawn anew at each reset from the nominal values, so that they never drift."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rl_lab.core.settings import NonNegative, Positive
from rl_lab.envs.bullet.ranges import LatencyRange, NonNegativeRange, PositiveRange
from rl_lab.envs.bullet.robot import Robot


class Randomiser(ABC):
    """Varies one thing between episodes, or within one."""

    @abstractmethod
    def reset(self, robot: Robot, rng: np.random.Generator) -> None:
        """Set up an episode. It must depend on `rng` alone, or episodes cannot be replayed."""

    def step(self, robot: Robot, time: float) -> None:  # noqa: B027
        """Act before the control step that starts `time` seconds into the episode."""


@dataclass(kw_only=True)
class Mass(Randomiser):
    """Scales each link's mass and inertia by a factor of its own.

    range: The factor's.
    """

    range: PositiveRange = (0.8, 1.2)

    def reset(self, robot: Robot, rng: np.random.Generator) -> None:
        robot.scale_masses(rng.uniform(*self.range, len(robot.links)))


@dataclass(kw_only=True)
class Friction(Randomiser):
    """Scales the ground's friction.

    range: The factor's.
    """

    range: NonNegativeRange = (0.75, 1.25)

    def reset(self, robot: Robot, rng: np.random.Generator) -> None:
        robot.world.set_friction(robot.world.physics.friction * rng.uniform(*self.range))


@dataclass(kw_only=True)
class Strength(Randomiser):
    """Scales each motor's torque by a factor of its own.

    range: The factor's.
    """

    range: NonNegativeRange = (0.8, 1.2)

    def reset(self, robot: Robot, rng: np.random.Generator) -> None:
        robot.motor.strength = rng.uniform(*self.range, len(robot.joints))


@dataclass(kw_only=True)
class Latency(Randomiser):
    """Delays all of the policy's measurements by one further latency. Privileged sensors are spared.

    range: In seconds.
    """

    range: LatencyRange = (0.0, 0.04)

    def reset(self, robot: Robot, rng: np.random.Generator) -> None:
        robot.extra_latency = rng.uniform(*self.range)


@dataclass(kw_only=True)
class Pushes(Randomiser):
    """Shoves a floating base in a random horizontal direction.

    speed: The largest change of velocity, in m/s.
    every: The mean number of seconds between pushes. Each wait is within half of it.
    """

    speed: NonNegative = 0.5
    every: Positive = 4.0

    def reset(self, robot: Robot, rng: np.random.Generator) -> None:
        self._rng = rng
        self._due = self._wait()

    def step(self, robot: Robot, time: float) -> None:
        if time < self._due or robot.fixed_base:
            return
        self._due = time + self._wait()
        speed, angle = self._rng.uniform(0, self.speed), self._rng.uniform(0, 2 * math.pi)
        (x, y, z), spin = robot.client.getBaseVelocity(robot.body)
        pushed = (x + speed * math.cos(angle), y + speed * math.sin(angle), z)
        robot.client.resetBaseVelocity(robot.body, pushed, spin)

    def _wait(self) -> float:
        return self.every * self._rng.uniform(0.5, 1.5)
