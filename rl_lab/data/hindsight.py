"""Hindsight experience replay (Andrychowicz et al., 2017), with the "future" strategy."""

import logging
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.settings import Fraction
from rl_lab.core.specs import Batch, Goals, Transition
from rl_lab.core.state import Stateful
from rl_lab.data.replay import RUNNING, TERMINATED, Replay
from rl_lab.data.sources import BatchSource

log = logging.getLogger(__name__)

CANDIDATES = 4
"""Where a goal terminates the episode, so many rows are drawn for each that is used."""


@dataclass(frozen=True, kw_only=True)
class HindsightSettings:
    """Hindsight experience replay.

    enabled: Also learn from real steps as if a goal that their episode reached later had been the aim.
    share: The share of a batch's real rows that get such a goal.
    """

    enabled: bool = False
    share: Fraction = 0.8


class Hindsight(Stateful):
    """A batch source that reads a replay's rows, uniformly, under other goals. It stores no transitions.

    A step is known by its index: how many were added to the replay before it.
    """

    saved = ("rng", "best_continuing", "best_terminating")

    def __init__(self, replay: Replay, goals: Goals, share: float, rng: np.random.Generator) -> None:
        self.replay, self.goals, self.share, self.rng = replay, goals, share, rng
        self.best_continuing = self.best_terminating = -math.inf
        """The highest goal rewards of the real steps that did not terminate, and of those that did."""
        self._said = False
        # These follow from the replay, so they are not saved.
        self._last = np.zeros(replay.capacity, np.int64)
        """For each slot of a finished episode, the index of its last step."""
        self._first = np.arange(replay.num_envs)
        """For each env, the index of the first step of the episode under way."""
        self._indexed = 0

    def observe(self, step: Transition) -> None:
        """Without `compute_terminated`, real steps show whether reaching a goal terminates an episode."""
        if self.goals.terminated:
            return
        reward = self.goals.reward(*self._pair(step.next_observation))
        self.best_continuing = float(reward[~step.terminated].max(initial=self.best_continuing))
        self.best_terminating = float(reward[step.terminated].max(initial=self.best_terminating))

    def with_achieved_goals(self, observation: Tensor) -> Tensor:
        """These rows, and each again with its achieved goal as the desired one: what to standardise by."""
        return torch.cat([observation, self._aimed(observation.clone(), observation[:, self.goals.achieved])])

    def mixed_into(self, shares: list[tuple[BatchSource, int]]) -> list[tuple[BatchSource, int]]:
        """`shares`, with its own share of the replay's rows moved to this source."""
        taken = round(self.share * sum(rows for source, rows in shares if source is self.replay))
        others = [(source, rows - taken if source is self.replay else rows) for source, rows in shares]
        return [*others, (self, taken)]

    def sample(self, shape: tuple[int, ...], gamma: float) -> tuple[Batch, np.ndarray]:
        replay, count = self.replay, math.prod(shape)
        self._index_episodes()
        start, reached, goal = self._draw(count)
        reward, discount, last = self._returns(start, reached, goal.cpu().numpy(), gamma)
        slots = start % replay.capacity
        batch = Batch(
            self._aimed(replay.wide["observation"].read(slots), goal),
            replay.wide["action"].read(slots),
            goal.new_tensor(reward),
            self._aimed(replay.wide["next_observation"].read(last % replay.capacity), goal),
            goal.new_tensor(discount),
            goal.new_ones(count),
        )
        return Batch(*(column.unflatten(0, shape) for column in batch)), slots.reshape(shape)

    def reprioritize(self, slots: np.ndarray, td_error: Tensor) -> None:
        """A slot's priority is that of its real goal."""

    def _draw(self, count: int) -> tuple[np.ndarray, np.ndarray, Tensor]:
        """Steps, for each the same or a later step of its episode, and the goal that the latter achieved."""
        replay, stride, achieved = self.replay, self.replay.num_envs, self.goals.achieved
        terminating = self.best_terminating > -math.inf or self.goals.terminated is not None
        drawn = count * (CANDIDATES if terminating else 1)
        start = self.rng.integers(replay.added - len(replay), replay.added, drawn)
        slots, env = start % replay.capacity, start % stride
        last = np.where(start < self._first[env], self._last[slots], replay.added - stride + env)
        reached = start + stride * self.rng.integers((last - start) // stride + 1)
        goal = replay.wide["next_observation"].read(reached % replay.capacity)[:, achieved]
        if not terminating:
            return start, reached, goal
        # An episode would have been over before a step that starts at its goal, so such steps come last.
        before = replay.wide["observation"].read(slots)[:, achieved].cpu().numpy()
        over = self._outcome(before, goal.cpu().numpy())[1]
        kept = self.rng.permutation(np.argsort(over, kind="stable")[:count])
        return start[kept], reached[kept], goal[torch.from_numpy(kept)]

    def _returns(
        self, start: np.ndarray, reached: np.ndarray, goal: np.ndarray, gamma: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """N-step returns under `goal`. They stop at `reached`, since later actions were aimed elsewhere."""
        replay, last = self.replay, start.copy()
        total, discount, rows = np.zeros(len(start)), np.ones(len(start)), np.arange(len(start))
        for ahead in range(replay.n_step):
            last[rows] = start[rows] + ahead * replay.num_envs
            slots = last[rows] % replay.capacity
            achieved, desired = self._pair(replay.wide["next_observation"].read(slots).cpu().numpy())
            real_reward, real_success = self._outcome(achieved, desired)
            reward, success = self._outcome(achieved, goal[rows])
            # What the real goal does not explain, such as a crash and its penalty, holds under any goal.
            total[rows] += discount[rows] * (replay.reward[slots] - real_reward + reward)
            terminated = success | ((replay.done[slots] == TERMINATED) & ~real_success)
            discount[rows] *= gamma * ~terminated
            rows = rows[~terminated & (last[rows] < reached[rows])]
            if not len(rows):
                break
        return total, discount, last

    def _outcome(self, achieved: np.ndarray, desired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reward, and whether this goal terminates the episode."""
        reward = self.goals.reward(achieved, desired)
        if self.goals.terminated:
            return reward, self.goals.terminated(achieved, desired)
        if not self.best_terminating > self.best_continuing > -math.inf:
            return reward, np.zeros(len(reward), bool)
        if not self._said:
            self._said = True
            log.info(
                "Hindsight: only steps that terminate have earned more than %g, so reaching a goal is taken "
                "to terminate an episode. If that is wrong, give the env a compute_terminated.",
                self.best_continuing,
            )
        return reward, reward > self.best_continuing

    def _index_episodes(self) -> None:
        replay, stride = self.replay, self.replay.num_envs
        oldest = replay.added - len(replay)
        # From one step earlier, since a step may be marked as its episode's last after the next is added.
        fresh = np.arange(max(self._indexed - stride, oldest), replay.added)
        for last in fresh[replay.done[fresh % replay.capacity] != RUNNING].tolist():
            env = last % stride
            self._last[np.arange(last, max(self._first[env], oldest) - 1, -stride) % replay.capacity] = last
            self._first[env] = last + stride
        self._indexed = replay.added

    def _pair(self, observation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return observation[:, self.goals.achieved], observation[:, self.goals.desired]

    def _aimed(self, observation: Tensor, goal: Tensor) -> Tensor:
        observation[:, self.goals.desired] = goal
        return observation
