"""A rollout as a recurrent policy learns from it: in sequences, each from the carry that it began with."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rl_lab.core.state import Stateful
from rl_lab.core.system.machine import require_memory
from rl_lab.data.rollouts import Rollout


class SequenceBatch(NamedTuple):
    rows: np.ndarray
    """Indices into the flattened rollout, shaped (steps, sequences)."""
    ended: np.ndarray
    """Which of those are the last of their episodes."""
    carry: np.ndarray
    """Before each sequence's first step."""
    learnt: np.ndarray
    """Indices into the flattened `rows`. Others are taken twice in place of discarded steps."""


class Sequences(Stateful):
    """Keeps the carry that each env has now, and the one that it had before each step of `rollout`."""

    saved = ("carry", "carries")

    def __init__(self, rollout: Rollout, features: int, max_length: int) -> None:
        steps, num_envs = rollout.reward.shape
        require_memory(
            4 * steps * num_envs * features, f"model.preprocessor.features={features}: the rollout's carries"
        )
        self.rollout = rollout
        self.carry = np.zeros((num_envs, features), np.float32)
        self.carries = np.zeros((steps, num_envs, features), np.float32)
        count = math.ceil(steps / max_length)
        self.length = math.ceil(steps / count)
        # All are of one length, so an env's last sequence may overlap the one before it.
        starts = np.minimum(np.arange(count) * self.length, steps - self.length)
        self._first_rows = (starts[:, None] * num_envs + np.arange(num_envs)).ravel()
        self._offsets = np.arange(self.length)[:, None] * num_envs

    def advance(self, next_carry: np.ndarray) -> None:
        """The policy has acted, on the step that the rollout will take next."""
        self.carries[self.rollout.filled] = self.carry
        self.carry[:] = next_carry

    def forget(self, envs: np.ndarray | Sequence[int]) -> None:
        self.carry[envs] = 0

    def batches(self, batch_size: int, rng: np.random.Generator) -> Iterator[SequenceBatch]:
        """One pass over the full rollout. `batch_size` is in steps, and a multiple of `length`."""
        ended, discarded = self.rollout.ended.ravel(), self.rollout.discarded.ravel()
        carries, count = self.carries.reshape(len(ended), -1), batch_size // self.length
        shuffled = rng.permutation(self._first_rows)
        for start in range(0, len(shuffled) - count + 1, count):
            rows = shuffled[start : start + count] + self._offsets
            if len(kept := np.flatnonzero(~discarded[rows])):
                yield SequenceBatch(rows, ended[rows], carries[rows[0]], np.resize(kept, rows.size))
