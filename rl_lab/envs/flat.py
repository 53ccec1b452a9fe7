"""The vector env as agents see it: flat float32 rows, resetting by itself."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_lab.core.errors import NonFiniteError
from rl_lab.core.seeding import draw_seed
from rl_lab.core.specs import Transition
from rl_lab.envs.codec import Codec
from rl_lab.envs.vector import DIVERGED, LEVELS, OWN_RETURN, SUCCESS_KEYS, SWING_HEIGHTS, VectorEnv

SUCCESS = "success_rate"


class Episode(NamedTuple):
    """A finished episode."""

    env_index: int
    reward: float
    length: int
    totals: dict[str, float]
    """What the env reported in `info["totals"]` at its last step, and any `success_rate`: 0 or 1."""
    swing_heights: tuple[float, ...] = ()


class FlatEnv:
    """`observation` is always the one to act on, and `finished` the episodes that ended at the last step."""

    def __init__(self, vector: VectorEnv, codec: Codec, time_limit: float = math.inf) -> None:
        self.vector, self.codec, self.time_limit = vector, codec, time_limit
        self.cut_at = math.inf
        """A shorter time limit, which training may set."""
        self.num_envs = vector.num_envs
        self.observation = np.zeros((self.num_envs, codec.observations.size), np.float32)
        self.seeds, self.lengths = np.zeros(self.num_envs, int), np.zeros(self.num_envs, int)
        self.returns = np.zeros(self.num_envs)
        self.finished: list[Episode] = []
        self._stages: list[list[int]] = []
        """Under a curriculum, each episode's. See `VectorEnv.set_stages`."""
        self._steps = 0

    def follow_curriculum(self) -> None:
        """Follow the env's curriculum, if it has one. Only training calls this."""
        if self.vector.has_curriculum:
            self._stages = [[0] for _ in range(self.num_envs)]

    def start(self, rng: np.random.Generator, seeds: Sequence[int] = ()) -> None:
        """Begin new episodes. `seeds` are dealt to the envs in turn; after those, each draws its own."""
        self._streams = rng.spawn(self.num_envs)
        self._reports_success = False
        self._dealt = [list(seeds[index :: self.num_envs]) for index in range(self.num_envs)]
        self._begin(np.arange(self.num_envs))

    def step(self, action: np.ndarray) -> Transition:
        if not _finite(action):
            raise NonFiniteError(f"action {np.argwhere(~np.isfinite(action))[0, 1]} is not finite")
        observations, exact_reward, terminated, truncated = self.vector.step(
            self.codec.actions.decode(action)
        )
        next_observation, reward = self._encode(observations), exact_reward.astype(np.float32)
        if not _finite(reward):
            raise NonFiniteError(f"the reward is {exact_reward[np.isfinite(reward).argmin()]}")
        self.lengths, self.returns = self.lengths + 1, self.returns + exact_reward  # Quicker than in place.
        time_limit = min(self.time_limit, self.cut_at)
        truncated = truncated.copy()
        if time_limit < math.inf:
            truncated |= self.lengths >= time_limit
        transition = Transition(
            self.observation, action, reward, next_observation, terminated.copy(), truncated
        )
        self.observation, self._steps = next_observation, self._steps + self.num_envs
        [done] = (terminated | truncated).nonzero()
        self.finished = [self._episode(index) for index in done.tolist()]
        if self.finished:
            self._begin(done)
        return transition

    @property
    def diverged(self) -> list[int]:
        """The envs whose last step is void, since their simulation broke down on it."""
        return [episode.env_index for episode in self.finished if episode.totals.get(DIVERGED)]

    def _episode(self, index: int) -> Episode:
        info = self.vector.info(index)
        if self._stages:
            self._stages[index] = [self._steps, *info.get(LEVELS, ())]
        reward = float(info.get(OWN_RETURN, self.returns[index]))
        totals, success = dict(info.get("totals", {})), _success(info)
        self._reports_success |= success is not None
        if self._reports_success:  # Some envs set the key only when they succeed.
            totals[SUCCESS] = success or 0.0
        return Episode(index, reward, int(self.lengths[index]), totals, info.get(SWING_HEIGHTS, ()))

    def _begin(self, indices: np.ndarray) -> None:
        for index in indices:
            dealt = self._dealt[index]
            self.seeds[index] = dealt.pop(0) if dealt else draw_seed(self._streams[index])
        self.observation = self.observation.copy()  # A transition may hold the old one.
        self._reset(indices)
        self.lengths[indices] = self.returns[indices] = 0

    def _reset(self, indices: np.ndarray) -> None:
        if self._stages:
            self.vector.set_stages(indices, [self._stages[index] for index in indices])
        self.observation[indices] = self._encode(self.vector.reset(indices, self.seeds[indices].tolist()))

    def _encode(self, observations: Any) -> np.ndarray:
        rows = self.codec.observations.encode_batch(observations)
        if not _finite(rows):
            row, column = np.argwhere(~np.isfinite(rows))[0]
            name = self.codec.observations.channels[column].name
            raise NonFiniteError(f"the observation channel {name} is {rows[row, column]}")
        return rows

    def close(self) -> None:
        self.vector.close()


def _success(info: dict[str, Any]) -> float | None:
    for key in SUCCESS_KEYS:
        value = np.asarray(info.get(key))
        if value.size and value.dtype.kind in "biuf":  # An env may keep something else under these names.
            return float(value.mean(dtype=float))
    return None


def _finite(values: np.ndarray) -> bool:
    return np.count_nonzero(np.isfinite(values)) == values.size  # On small arrays, all() is thrice as slow.
