"""The left-right reflection of a row of numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Mirror(NamedTuple):
    """image = sign * row[source] + offset"""

    source: np.ndarray
    sign: np.ndarray
    offset: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (self.sign * rows[..., self.source] + self.offset).astype(rows.dtype)

    @classmethod
    def of_signs(cls, signs: ArrayLike) -> "Mirror":
        """Each entry stays in its place."""
        sign = np.asarray(signs, float)
        return cls(np.arange(len(sign)), sign, np.zeros(len(sign)))

    @classmethod
    def of_order(cls, source: ArrayLike) -> "Mirror":
        """Entries swap places, and keep their signs."""
        order = np.asarray(source, int)
        return cls(order, np.ones(len(order)), np.zeros(len(order)))

    @classmethod
    def joined(cls, parts: Sequence["Mirror"]) -> "Mirror":
        """For rows that are laid end to end."""
        starts = np.cumsum([0] + [len(part.source) for part in parts[:-1]])
        return cls(
            np.concatenate([part.source + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.sign for part in parts]),
            np.concatenate([part.offset for part in parts]),
        )

    def of_blocks(self, block: "Mirror") -> "Mirror":
        """For a row in which each entry is a whole block, such as a foot's x, y and z. It has no offsets."""
        source = self.source[:, None] * len(block.source) + block.source
        return Mirror(source.ravel(), np.outer(self.sign, block.sign).ravel(), np.zeros(source.size))

    def about(self, centre: np.ndarray) -> "Mirror":
        """The same for values that are measured from `centre`, which is then its own image."""
        return self._replace(offset=centre - self.sign * centre[self.source])


class Symmetry(NamedTuple):
    """How a step of an env looks in a mirror. Its reward is the same there."""

    observation: Mirror
    action: Mirror
