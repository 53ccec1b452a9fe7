"""A log as its file has it: a row a step, in the env's own units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

import numpy as np

from rl_lab.core.meaning import Meaning

CHUNK_NUMBERS = 2**16
LISTED_NAMES = 6


class Key(StrEnum):
    """What a log may hold. The first three have a column a channel, and the others one number a row."""

    OBSERVATIONS = auto()
    NEXT_OBSERVATIONS = auto()
    ACTIONS = auto()
    REWARDS = auto()
    TERMINATIONS = auto()
    TRUNCATIONS = auto()
    STARTS = auto()
    EPISODE = auto()
    TIME = auto()
    NANOSECONDS = auto()
    STEP = auto()


BOUNDARIES = {Key.NEXT_OBSERVATIONS, Key.TRUNCATIONS, Key.STARTS, Key.EPISODE, Key.TIME, Key.STEP}
"""What can show where an episode ends without a termination."""


@dataclass(frozen=True)
class Columns:
    """The numbers of one env's observation, or of its action. A discrete value is one column."""

    names: tuple[str, ...]
    parts: dict[str, tuple[int, ...]]
    """The shape of each array that they are made of, in their order."""


LogLayout = dict[Key, Columns]
"""Those of the observations, the actions and the next observations."""


@dataclass
class Table:
    """`arrays` has observations and actions, shaped (rows, columns), and whichever others the file has.

    lines: Each row's line in a text file.
    names: What the file calls each array that has one number a row.
    meaning: That of the env that it was recorded from, as far as the file tells.
    notes: What the user should be told of how it was read.
    doubts: Signs that it would be misread. Each refuses the log, unless `data.strict` is false.
    """

    arrays: dict[Key, np.ndarray]
    lines: np.ndarray | None = None
    names: dict[Key, str] = field(default_factory=dict)
    meaning: Meaning = field(default_factory=Meaning)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.arrays[Key.OBSERVATIONS])

    def place(self, row: int) -> str:
        return f"row {row:,}" if self.lines is None else f"line {self.lines[row]:,}"


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices of a few rows each, so that temporary arrays stay small."""
    size = max(CHUNK_NUMBERS // width, 1)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def counted(count: int | np.integer, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def printable(text: str) -> str:
    """A file's text, fit for a message."""
    text = text.strip()[:60]
    return text if text.isprintable() else ascii(text)[1:-1]


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(printable, names[:LISTED_NAMES]))
    return f"{shown} and {len(names) - LISTED_NAMES} more" if len(names) > LISTED_NAMES else shown
