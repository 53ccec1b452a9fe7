"""A log as its file has it: a row a step, in the env's own units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from rl_lab.core.meaning import Meaning

OBSERVATIONS, NEXT_OBSERVATIONS, ACTIONS, REWARDS = "observations", "next_observations", "actions", "rewards"
TERMINATIONS, TRUNCATIONS, STARTS, EPISODE = "terminations", "truncations", "starts", "episode"
TIME, NANOSECONDS, STEP = "time", "nanoseconds", "step"
CHUNK_NUMBERS = 2**16
LISTED_NAMES = 6


@dataclass(frozen=True)
class Columns:
    """The numbers of one env's observation, or of its action. A discrete value is one column."""

    names: tuple[str, ...]
    parts: dict[str, tuple[int, ...]]
    """The shape of each array that they are made of, in their order."""


@dataclass(frozen=True)
class LogLayout:
    observation: Columns
    action: Columns

    def wide(self) -> dict[str, Columns]:
        return {OBSERVATIONS: self.observation, ACTIONS: self.action, NEXT_OBSERVATIONS: self.observation}


@dataclass
class Table:
    """`arrays` has observations and actions, shaped (rows, columns), and whichever others the file has.

    lines: Each row's line in a text file.
    names: What the file calls each array that has one number a row.
    meaning: That of the env that it was recorded from, as far as the file tells.
    notes: What the user should be told of how it was read.
    doubts: Signs that it would be misread. Each refuses the log, unless `data.strict` is false.
    """

    arrays: dict[str, np.ndarray]
    lines: np.ndarray | None = None
    names: dict[str, str] = field(default_factory=dict)
    meaning: Meaning = field(default_factory=Meaning)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.arrays[OBSERVATIONS])

    def place(self, row: int) -> str:
        return f"row {row:,}" if self.lines is None else f"line {self.lines[row]:,}"


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Few enough rows at a time that what is worked out from them takes little memory."""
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
