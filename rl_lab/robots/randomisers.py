"""Domain randomisation. Each reset draws anew from the nominal values, so that they never drift."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rl_lab.core.settings import NonNegative, Positive
from rl_lab.core.state import Stateful
from rl_lab.robots.settings import LatencyRange, NonNegativeRange, PositiveRange
from rl_lab.robots.simulation import Simulation
from rl_lab.robots.streams import Streams


class Randomiser(Stateful, ABC):
    """Varies one thing between episodes, or within one. It draws from `streams` alone, to be replayed."""

    @abstractmethod
    def reset(self, simulation: Simulation, copies: np.ndarray, streams: Streams) -> None:
        """Set up these copies' next episodes, at first those of all."""

    def step(self, simulation: Simulation, streams: Streams) -> None:
        """Act before a control step."""


@dataclass(kw_only=True)
class Mass(Randomiser):
    """Scales each link's mass and inertia by a factor of its own.

    range: The factor's.
    """

    range: PositiveRange = (0.8, 1.2)

    def reset(self, simulation: Simulation, copies: np.ndarray, streams: Streams) -> None:
        factors = streams.uniform(copies, *self.range, len(simulation.robot.links))
        simulation.engine.set_mass_factors(factors, copies)


@dataclass(kw_only=True)
class Friction(Randomiser):
    """Scales the ground's friction.

    range: The factor's.
    """

    range: NonNegativeRange = (0.75, 1.25)

    def reset(self, simulation: Simulation, copies: np.ndarray, streams: Streams) -> None:
        nominal = simulation.robot.physics.friction
        simulation.engine.set_ground_friction(nominal * streams.uniform(copies, *self.range), copies)


@dataclass(kw_only=True)
class Strength(Randomiser):
    """Scales each motor's torque by a factor of its own.

    range: The factor's.
    """

    range: NonNegativeRange = (0.8, 1.2)

    def reset(self, simulation: Simulation, copies: np.ndarray, streams: Streams) -> None:
        simulation.strength[copies] = streams.uniform(copies, *self.range, len(simulation.robot.joints))


@dataclass(kw_only=True)
class Latency(Randomiser):
    """Delays all of the policy's measurements by one further latency. Privileged sensors are spared.

    range: In seconds.
    """

    range: LatencyRange = (0.0, 0.04)

    def reset(self, simulation: Simulation, copies: np.ndarray, streams: Streams) -> None:
        simulation.extra_latency[copies] = streams.uniform(copies, *self.range)


@dataclass(kw_only=True)
class Pushes(Randomiser):
    """Shoves a floating base in a random horizontal direction.

    speed: The largest change of velocity, in m/s.
    every: The mean number of seconds between pushes. Each wait is within half of it.
    """

    speed: NonNegative = 0.5
    every: Positive = 4.0
    saved = ("_due",)

    def __post_init__(self) -> None:
        self._due = np.empty(0)

    def reset(self, simulation: Simulation, copies: np.ndarray, streams: Streams) -> None:
        if not len(self._due):
            self._due = np.zeros(len(simulation.time))
        self._due[copies] = self._waits(copies, streams)

    def step(self, simulation: Simulation, streams: Streams) -> None:
        copies = np.flatnonzero(simulation.time >= self._due)
        if not len(copies) or simulation.robot.fixed_base:
            return
        self._due[copies] = simulation.time[copies] + self._waits(copies, streams)
        speed, angle = streams.uniform(copies, 0, self.speed), streams.uniform(copies, 0, 2 * math.pi)
        change = speed * np.array([np.cos(angle), np.sin(angle), np.zeros_like(angle)])
        simulation.engine.push(change.T, copies)

    def _waits(self, copies: np.ndarray, streams: Streams) -> np.ndarray:
        return self.every * streams.uniform(copies, 0.5, 1.5)
