"""A log as its file has it: a row a step, in the env's own units."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Any

import numpy as np

from rl_lab.core.meaning import Meaning

if TYPE_CHECKING:
    from rl_lab.core.specs import Picture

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
    pictures: dict[str, "Picture"] = field(default_factory=dict)
    """The parts that are pictures."""


LogLayout = dict[Key, Columns]
"""Those of the observations, the actions and the next observations."""


class Blocks:
    """Arrays side by side, joined only when NumPy reads them, so that pixels beside floats stay bytes."""

    def __init__(self, blocks: Sequence[np.ndarray]) -> None:
        self.blocks = blocks
        self.shape = (len(blocks[0]), sum(block.shape[1] for block in blocks))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> "Blocks":
        return Blocks([block[rows] for block in self.blocks])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.concatenate(self.blocks, 1, dtype=dtype)


def side_by_side(parts: Sequence[np.ndarray]) -> Any:
    """One array of the parts' columns, or `Blocks` where that would take more memory."""
    if len({part.itemsize for part in parts}) > 1:
        return Blocks(parts)
    return parts[0] if len(parts) == 1 else np.concatenate(parts, 1)


@dataclass
class Table:
    """`arrays` has observations and actions, shaped (rows, columns), and whichever others the file has.

    lines: Each row's line in a text file.
    names: What the file calls each array that has one number a row.
    meaning: That of the env that it was recorded from, as far as the file tells.
    joint_targets: Whether its actions are joints' targets, and not the env's own. None if they may be.
    notes: What the user should be told of how it was read.
    doubts: Signs that it would be misread. Each refuses the log, unless `data.strict` is false.
    """

    arrays: dict[Key, np.ndarray]
    lines: np.ndarray | None = None
    names: dict[Key, str] = field(default_factory=dict)
    meaning: Meaning = field(default_factory=Meaning)
    joint_targets: bool | None = False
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


def split_age(channel: str) -> tuple[str, int]:
    """A channel of a sensor's history, such as `imu.roll[t-2]`, as its name and its age in steps."""
    match = re.fullmatch(r"(.*)\[t-(\d+)\]", channel)
    return (match[1], int(match[2])) if match else (channel, 0)


def printable(text: str) -> str:
    """A file's text, fit for a message."""
    text = text.strip()[:60]
    return text if text.isprintable() else ascii(text)[1:-1]


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(printable, names[:LISTED_NAMES]))
    return f"{shown} and {len(names) - LISTED_NAMES} more" if len(names) > LISTED_NAMES else shown
