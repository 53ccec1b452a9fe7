"""What the sections are made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_lab.results.comparison import EnvComparison, TaskComparison
from rl_lab.results.groups import Group
from rl_lab.results.statistics import Estimate, sample

MAX_DRAWN, MAX_COMPARED = 20, 6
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


def coloured(env: EnvComparison) -> list[Group]:
    return [group for group in env.groups if group.colour]


def distinctly_coloured(groups: Iterable[Group]) -> list[Group]:
    """For a figure of several envs, in the user's order. Where labels share a colour, the first has it."""
    drawn = sorted((group for group in groups if group.colour), key=lambda group: group.place)
    owners = {group.colour: group.label for group in reversed(drawn)}
    return [group for group in drawn if owners[group.colour] == group.label]


def tasks_note(env: EnvComparison) -> str:
    return " The groups were judged on different tasks, so this is no ranking." if len(env.tasks) > 1 else ""


def task_titles(envs: Sequence[EnvComparison]) -> list[tuple[str, EnvComparison, TaskComparison]]:
    """Each task of each env, with a title that tells it from the others."""
    return [
        (f"{env.name}, task {number}" if len(env.tasks) > 1 else env.name, env, task)
        for env in envs
        for number, task in enumerate(env.tasks, 1)
    ]


def band(history: np.ndarray) -> Estimate:
    """The mean over seeds. A few seeds' interval would dwarf the curves, so their range stands in."""
    if 1 < history.shape[-1] < FEW_SEEDS:
        return Estimate(history.mean(-1), history.min(-1), history.max(-1))
    return sample(history).estimate


def median_and_range(history: np.ndarray) -> Estimate:
    """Over seeds. An interval could reach below 0, which a log scale cannot show."""
    if history.shape[-1] == 1:
        return Estimate(history[:, 0])
    return Estimate(np.median(history, 1), history.min(1), history.max(1))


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
