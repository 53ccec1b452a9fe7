"""Where an off-policy agent's batches come from."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.specs import Batch


class BatchSource(Protocol):
    def sample(self, shape: tuple[int, ...], gamma: float) -> tuple[Batch, np.ndarray]:
        """Batches of `shape[-1]` rows, and the slots by which `reprioritize` knows those rows."""

    def reprioritize(self, slots: np.ndarray, td_error: Tensor) -> None: ...


class Mixture:
    """`count` batches, each with so many rows from each source."""

    def __init__(self, shares: Sequence[tuple[BatchSource, int]], count: int, gamma: float) -> None:
        self._drawn = [(source, *source.sample((count, rows), gamma)) for source, rows in shares if rows]
        parts = zip(*(batches for _, batches, _ in self._drawn), strict=True)
        self.batches = Batch(*(torch.cat(part, 1) if len(part) > 1 else part[0] for part in parts))

    def reprioritize(self, index: int, td_error: Tensor) -> None:
        """Give each source the errors of its own rows of batch `index`."""
        start = 0
        for source, _, slots in self._drawn:
            stop = start + slots.shape[1]
            source.reprioritize(slots[index], td_error[start:stop])
            start = stop
