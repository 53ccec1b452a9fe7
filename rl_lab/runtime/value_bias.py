"""How far a critic's values lie above the returns that were really earned."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rl_lab.core.specs import Transition

STRIDE = 10
"""The critic is asked about every so-many-th step, which keeps this a small part of an evaluation."""
MAX_WAITING_NUMBERS = 2**18


@dataclass
class _Episode:
    rewards: list[float] = field(default_factory=list)
    values: dict[int, float] = field(default_factory=dict)
    """By step."""
    truncated: bool = False


class ValueBias:
    """Watches an evaluation's steps. `values` gives the critic's for rows of observations and actions."""

    def __init__(
        self, values: Callable[[np.ndarray, np.ndarray], np.ndarray], gamma: float, num_envs: int
    ) -> None:
        self._values, self._gamma = values, gamma
        self._playing = [_Episode() for _ in range(num_envs)]
        self._ended: list[_Episode] = []
        self._waiting: list[tuple[_Episode, int, np.ndarray, np.ndarray]] = []

    def add(self, step: Transition) -> None:
        outcomes = zip(step.reward.tolist(), step.terminated.tolist(), step.truncated.tolist(), strict=True)
        for index, (reward, terminated, truncated) in enumerate(outcomes):
            episode = self._playing[index]
            episode.truncated = truncated and not terminated
            if len(episode.rewards) % STRIDE == 0 or episode.truncated:
                self._waiting.append(
                    (episode, len(episode.rewards), step.observation[index], step.action[index])
                )
            episode.rewards.append(reward)
            if terminated or truncated:
                self._ended.append(episode)
                self._playing[index] = _Episode()
        if len(self._waiting) * step.observation.shape[1] > MAX_WAITING_NUMBERS:
            self._ask_critic()

    def mean(self) -> float | None:
        """Past a time limit, the critic's last value stands for the return.

        That hides some of the bias of the steps before, so each counts by the share that was really earned.
        """
        self._ask_critic()
        error = weight = 0.0
        for episode in self._ended:
            steps, earned, unearned_share = len(episode.rewards), 0.0, 0.0
            if episode.truncated:
                steps -= 1
                earned, unearned_share = episode.values[steps], 1.0
            for step in reversed(range(steps)):
                earned = episode.rewards[step] + self._gamma * earned
                unearned_share *= self._gamma
                if step in episode.values:
                    error += episode.values[step] - earned
                    weight += 1 - unearned_share
        return error / weight if weight else None

    def _ask_critic(self) -> None:
        if self._waiting:
            episodes, steps, observations, actions = zip(*self._waiting, strict=True)
            values = self._values(np.stack(observations), np.stack(actions)).tolist()
            for episode, step, value in zip(episodes, steps, values, strict=True):
                episode.values[step] = value
            self._waiting.clear()
