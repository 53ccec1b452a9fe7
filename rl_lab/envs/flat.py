"""The vector env as agents see it: flat float32 rows, resetting by itself."""

import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_lab.core.errors import NonFiniteError
from rl_lab.core.seeding import draw_seed
from rl_lab.core.specs import Transition
from rl_lab.core.state import pack, unpack
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.actions import ActionCodec
from rl_lab.envs.codec.observations import ObservationLayout
from rl_lab.envs.vector import DIVERGED, LEVELS, OWN_RETURN, SUCCESS_KEYS, SWING_HEIGHTS, VectorEnv

log = logging.getLogger(__name__)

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

    def __init__(self, vector: VectorEnv, actions: ActionCodec, time_limit: float = math.inf) -> None:
        self.vector, self.num_envs, self.time_limit = vector, vector.num_envs, time_limit
        layout = ObservationLayout(vector.observation_space, vector.attribute("observation_channels"))
        self.codec = Codec(layout, actions)
        self.observation = np.zeros((self.num_envs, layout.size), np.float32)
        self.seeds, self.lengths = np.zeros(self.num_envs, int), np.zeros(self.num_envs, int)
        self.returns = np.zeros(self.num_envs)
        self.finished: list[Episode] = []
        self.restarted: list[int] = []
        """The envs whose episodes `load_state_dict` could not restore."""
        self._actions: list[np.ndarray] = []
        """The batch's latest steps, as far back as its oldest episode. With the seeds, they replay it."""
        self._stages: list[list[int]] = []
        """Under a curriculum, each episode's. See `VectorEnv.set_stages`."""
        self._steps = 0

    def follow_curriculum(self) -> None:
        """If the env has one. Only training does."""
        if self.vector.attribute("has_curriculum"):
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
        if not self.vector.exact_state:
            self._actions.append(action)
        truncated = (
            truncated.copy() if self.time_limit == math.inf else truncated | (self.lengths >= self.time_limit)
        )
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
        del self._actions[: max(len(self._actions) - self.lengths.max(), 0)]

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

    def is_reproducible(self) -> bool:
        """Whether the same seed and actions give the same first steps twice. It disturbs the episodes."""

        def first_steps() -> list[Any]:
            rng, spec, seen = np.random.default_rng(0), self.codec.spec(), []
            self.start(rng)
            for _ in range(3):
                step = self.step(spec.random_actions(self.num_envs, rng))
                seen.append((step.observation, self.vector.info(0).get(OWN_RETURN, step.reward)))
            return [np.asarray(value).tobytes() for pair in seen for value in pair]

        try:
            return first_steps() == first_steps()
        except Exception:  # Training meets the fault too, and records it with its step.
            return True

    def state_dict(self) -> dict[str, Any]:
        actions = np.reshape(self._actions, (-1, self.num_envs, len(self.codec.actions.low)))
        episodes = [
            {"seed": seed, "actions": actions[len(actions) - length :, index], "reward": reward}
            for index, (seed, length, reward) in enumerate(
                zip(self.seeds, self.lengths, self.returns, strict=True)
            )
        ]
        state = {"streams": self._streams, "observation": self.observation, "episodes": episodes}
        state["persistent"] = self.vector.persistent_state()
        if self._reports_success:
            state["reports_success"] = True
        if self._stages:
            state["curriculum"] = self._steps, self._stages
        if self.vector.exact_state:
            state["snapshot"] = {"lengths": self.lengths, "vector": self.vector.state_dict()}
        return pack(state)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = unpack(state)
        for stream, saved in zip(self._streams, state["streams"], strict=True):
            stream.bit_generator.state = saved
        episodes, self._reports_success = state["episodes"], "reports_success" in state
        self.seeds[:], self.returns[:] = ([each[key] for each in episodes] for key in ("seed", "reward"))
        self._steps, self._stages = state.get("curriculum", (0, []))
        if snapshot := state.get("snapshot"):
            self.vector.load_state_dict(snapshot["vector"])
            self.lengths, self.observation = snapshot["lengths"], state["observation"]
            lost = np.zeros(self.num_envs, bool)
        elif self.vector.independent:
            lost = self._replay([each["actions"] for each in episodes])
            lost |= (self.observation != state["observation"]).any(1)
        else:
            lost = np.ones(self.num_envs, bool)
        self.vector.load_persistent_state(state["persistent"])
        self.restarted = np.flatnonzero(lost).tolist()
        if self.restarted:
            self._begin(np.flatnonzero(lost))
            log.warning("This env's state cannot be restored, so a new episode starts. All else is kept.")

    def _replay(self, episodes: list[np.ndarray]) -> np.ndarray:
        """Play each env's actions again from its seed, and return which envs ended on the way.

        The batch steps as one, so a shorter episode begins later, and its env idles until then.
        """
        self.lengths[:] = [len(actions) for actions in episodes]
        longest = max(episodes, key=len)
        batches = np.zeros((len(longest), self.num_envs, len(self.codec.actions.low)), longest.dtype)
        for index, actions in enumerate(episodes):
            batches[len(batches) - len(actions) :, index] = actions.reshape(-1, batches.shape[2])
        self._actions = [] if self.vector.exact_state else list(batches)
        ended = np.zeros(self.num_envs, bool)
        self._reset(np.arange(self.num_envs))
        for left, action in zip(reversed(range(len(batches))), batches, strict=True):
            observations, _, terminated, truncated = self.vector.step(self.codec.actions.decode(action))
            self.observation, done = self._encode(observations), terminated | truncated
            ended |= done & (self.lengths > left)
            if len(due := np.flatnonzero(done | (self.lengths == left))):
                self._reset(due)
        return ended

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
