"""What the sections are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison
from rl_lab.results.groups import Group
from rl_lab.results.statistics import Estimate, sample

MAX_DRAWN, MAX_COMPARED, MAX_POINTS = 20, 6, 100
FEW_SEEDS = 5


@dataclass(frozen=True)
class Block:
    """A heading with any of a figure, a table and a note.

    text_columns: How many of the table's first columns hold text. The others hold numbers.
    colours: A swatch for each of the table's first rows.
    """

    title: str
    note: str = ""
    figure: tuple[str, Callable[[Any], None]] | None = None
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    text_columns: int = 1
    colours: Sequence[str] = ()
    folded: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    verdict: Sequence[str] = ()
    cautions: Sequence[str] = ()


def coloured(env: EnvComparison) -> list[tuple[Group, str]]:
    """The first groups. Colours go by label, so that they stay put when the ranking changes."""
    drawn = env.groups[: len(figures.COLOURS)]
    colours = dict(zip(sorted(drawn, key=lambda group: group.label), figures.COLOURS, strict=False))
    return [(group, colours[group]) for group in drawn]


def band(history: np.ndarray) -> Estimate:
    """The mean over seeds. A few seeds' interval would dwarf the curves, so their range stands in."""
    if 1 < history.shape[-1] < FEW_SEEDS:
        return Estimate(history.mean(-1), history.min(-1), history.max(-1))
    return sample(history).estimate


def behind_mark(is_behind: Any) -> str:
    return "yes" if is_behind else ""


def step_axis(env: EnvComparison) -> str:
    offline = [group.settings.get("steps") == 0 for group in env.groups]
    if all(offline):
        return "Updates"
    return "Real steps, or updates at steps=0" if any(offline) else "Real steps"


def heading(name: str) -> str:
    """A logged metric's key stays as it is."""
    return name if "/" in name else name.capitalize()


def cut_note(limit: int, items: Sequence[Any], noun: str = "groups") -> str:
    return f" The first {limit} of {len(items)} {noun} are shown." if len(items) > limit else ""


def thinned(count: int, limit: int = MAX_POINTS) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)
