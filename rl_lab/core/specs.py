"""The flat view of an environment that models, learners and agents work with."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

MIN_PICTURE = 16
DEFAULT_TIME_LIMIT = 1000


class Picture(NamedTuple):
    """The shape of an array of pixels. Its colours and earlier frames lie before its rows, or after."""

    before: int
    height: int
    width: int
    after: int

    @property
    def planes(self) -> int:
        return self.before * self.after


class ObservationPart(NamedTuple):
    """One array of the observation, as it lies in the flat row. A discrete one is one-hot there."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    """The narrowest type that holds it exactly, up to float32."""
    groups: tuple[str, ...]
    """Who may see it: `policy`, `critic`. Dynamics models see what critics do."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def picture(self) -> Picture | None:
        """Bytes are a picture if two neighbouring axes are long enough. Its rows are the longest such."""
        sides = [min(pair) for pair in itertools.pairwise(self.shape)]
        if self.dtype != "uint8" or max(sides, default=0) < MIN_PICTURE:
            return None
        at, shape = sides.index(max(sides)), self.shape
        return Picture(math.prod(shape[:at]), shape[at], shape[at + 1], math.prod(shape[at + 2 :]))


@dataclass(frozen=True, eq=False)
class Spec:
    """Observations are flat float32, made of `parts`, with those that the policy may see first.

    A continuous action lies in [-1, 1] wherever the environment bounds it. A discrete one is its index,
    in a column of its own. An action's columns are all continuous or all discrete.
    """

    observation_low: np.ndarray
    observation_high: np.ndarray
    parts: tuple[ObservationPart, ...]
    channels: tuple[str, ...]
    action_low: np.ndarray
    action_high: np.ndarray
    choices: int = 0
    """The number of actions of a lone Discrete; 0 for any other space."""
    bounded: bool = True
    one_hot: tuple[tuple[int, int], ...] = ()
    """Start and stop of each one-hot group of observation channels."""
    whole: tuple[int, ...] = ()
    """Observation channels that hold whole numbers."""
    categories: tuple[int, ...] = ()
    """How many values each column of the action takes; empty where actions are continuous."""

    @property
    def policy_size(self) -> int:
        return sum(part.size for part in self.parts if "policy" in part.groups)

    @property
    def observation_size(self) -> int:
        return len(self.observation_low)

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    def random_actions(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform where actions are bounded, standard normal where they are not."""
        shape = (count, self.action_size)
        if discrete := self.choices or self.categories:
            return rng.integers(discrete, size=shape).astype(np.float32)
        actions = rng.uniform(-1, 1, shape)
        if not self.bounded:
            scaled = (self.action_low == -1) & (self.action_high == 1)
            actions = np.where(scaled, actions, rng.standard_normal(shape))
        return actions.clip(self.action_low, self.action_high).astype(np.float32)


class Goals(NamedTuple):
    """Where a row holds its goals, and the env's functions of a batch of achieved and desired ones."""

    achieved: slice
    desired: slice
    reward: Callable[[np.ndarray, np.ndarray], np.ndarray]
    terminated: Callable[[np.ndarray, np.ndarray], np.ndarray] | None


class Transition(NamedTuple):
    """One step of every env of a batch. `next_observation` is the true one, never a reset's."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_observation: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Batch(NamedTuple):
    """What an off-policy learner learns from: its target is `reward + discount * value(next_observation)`.

    Terminations and n-step returns are already folded into `reward` and `discount`.
    """

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    discount: Tensor
    weight: Tensor


class RolloutBatch(NamedTuple):
    """What an on-policy learner learns from. `latent` is the action before squashing or clipping."""

    observation: Tensor
    latent: Tensor
    log_prob: Tensor
    advantage: Tensor
    value_target: Tensor
