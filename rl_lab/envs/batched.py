"""The environment as the training loop sees it."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rl_lab.core.errors import NonFiniteError
from rl_lab.core.seeding import draw_seed
from rl_lab.core.specs import Transition
from rl_lab.core.state import pack, unpack
from rl_lab.envs.actions import ActionCodec
from rl_lab.envs.codec import Codec
from rl_lab.envs.copies import ActionSettings, Copies
from rl_lab.envs.observations import ObservationLayout

log = logging.getLogger(__name__)


@dataclass
class Episode:
    """An episode so far. Its seed and actions are all that is needed to bring a simulator back to it."""

    copy: int
    seed: int
    actions: list[np.ndarray] = field(default_factory=list)
    reward: float = 0.0
    totals: dict[str, float] = field(default_factory=dict)
    """What the env reported in `info["totals"]` at its last step."""


class BatchedEnv:
    """Flat, batched, and resetting by itself. `observation` is always the one to act on."""

    def __init__(self, copies: Copies, action: ActionSettings) -> None:
        self.copies = copies
        self.count = copies.count
        self.codec = Codec(
            ObservationLayout(copies.observation_space, copies.attribute("observation_channels")),
            ActionCodec(copies.action_space, action.dtype, action.bounds),
        )
        self.observation = np.zeros((self.count, self.codec.observations.size), np.float32)
        self.episodes: dict[int, Episode] = {}
        self.broken: list[int] = []
        self.finished: list[Episode] = []
        """The episodes that ended at the last step."""

    def start(self, rng: np.random.Generator) -> None:
        """Begin new episodes, each copy with a stream of its own spawned from `rng`."""
        self.streams = rng.spawn(self.count)
        self._begin(range(self.count))

    def step(self, action: np.ndarray) -> Transition:
        if not np.isfinite(action).all():
            raise NonFiniteError(f"action {np.argwhere(~np.isfinite(action))[0, 1]} is not finite")
        outcomes = self.copies.step([self.codec.actions.decode(row) for row in action])
        following = np.empty_like(self.observation)
        reward = np.empty(self.count, np.float32)
        terminated, truncated = np.empty(self.count, bool), np.empty(self.count, bool)
        self.finished = []
        for index, (observation, earned, ended, cut, info) in enumerate(outcomes):
            self._encode(observation, following[index])
            reward[index] = earned = earned if isinstance(earned, float) else np.asarray(earned, float).item()
            if not math.isfinite(reward[index]):
                raise NonFiniteError(f"the reward is {earned}")
            terminated[index], truncated[index] = ended, cut
            episode = self.episodes[index]
            episode.actions.append(action[index])
            episode.reward += float(earned)
            if ended or cut:
                episode.totals = dict(info.get("totals", {}))
                self.finished.append(episode)
        transition = Transition(self.observation, action, reward, following, terminated, truncated)
        self.observation = following
        if self.finished:
            self._begin(episode.copy for episode in self.finished)
        return transition

    def _begin(self, copies: Iterable[int]) -> None:
        seeds = {index: draw_seed(self.streams[index]) for index in copies}
        self.observation = self.observation.copy()  # A transition may hold the old one.
        for (index, seed), observation in zip(seeds.items(), self.copies.reset(seeds), strict=True):
            self._encode(observation, self.observation[index])
            self.episodes[index] = Episode(index, seed)

    def _encode(self, observation: Any, row: np.ndarray) -> None:
        self.codec.observations.encode(observation, row)
        if not np.isfinite(row).all():
            index = int(np.argmin(np.isfinite(row)))
            name = self.codec.observations.channels[index].name
            raise NonFiniteError(f"the observation channel {name} is {row[index]}")

    def state_dict(self) -> dict[str, Any]:
        episodes = [
            {"seed": e.seed, "actions": np.array(e.actions), "reward": e.reward}
            for e in self.episodes.values()
        ]
        return pack({"streams": self.streams, "observation": self.observation, "episodes": episodes})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Play each episode again. `broken` then lists the copies that did not arrive where they were."""
        state = unpack(state)
        self.broken = []
        for index, saved in enumerate(state["episodes"]):
            self.streams[index].bit_generator.state = state["streams"][index]
            episode = Episode(index, saved["seed"], list(saved["actions"]), saved["reward"])
            actions = [self.codec.actions.decode(action) for action in episode.actions]
            observation = self.copies.retrace(index, episode.seed, actions)
            if observation is not None:
                self._encode(observation, self.observation[index])
            if observation is None or (self.observation[index] != state["observation"][index]).any():
                self.broken.append(index)
            self.episodes[index] = episode
        if self.broken:
            self._begin(self.broken)
            log.warning("This env's state cannot be restored, so a new episode starts. All else is kept.")

    def close(self) -> None:
        self.copies.close()
