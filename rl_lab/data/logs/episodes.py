"""Which rows of a log are whole transitions, and where their episodes end."""

from typing import NamedTuple

import numpy as np

from rl_lab.core.errors import UserError, counted
from rl_lab.data.logs.clock import find_gaps
from rl_lab.data.logs.table import BOUNDARIES, Key, Table, chunks, printable


class Episodes(NamedTuple):
    """Each has an entry for each row of the table."""

    kept: np.ndarray
    terminated: np.ndarray
    last: np.ndarray


def find_episodes(table: Table, period: float | None) -> Episodes:
    """Adds to the table's notes and doubts. Without next observations, each row's is the row below it.

    period: The env's seconds from one action to the next.
    """
    arrays = table.arrays
    for key in (Key.REWARDS, Key.EPISODE, Key.TIME, Key.STEP):
        if key in arrays and np.isnan(arrays[key]).all():
            del arrays[key]
    if Key.TERMINATIONS not in arrays and not BOUNDARIES & arrays.keys():
        table.notes.append(
            "Nothing marks episodes, so it is read as one. If it is several, add `episode`, or name the "
            "column that tells them apart: +data.columns.episode=NAME."
        )
    terminated, truncated = _flags(table, Key.TERMINATIONS), _flags(table, Key.TRUNCATIONS)
    observed, acted = _finite(arrays[Key.OBSERVATIONS]), _finite(arrays[Key.ACTIONS])
    kept = observed & acted
    if Key.REWARDS in arrays:
        kept &= np.isfinite(arrays[Key.REWARDS])
    before_start = _next_row(_flags(table, Key.STARTS) | _starts_by_label(table, acted))
    before_start[-1:] = True
    ended = terminated | truncated | before_start

    if Key.NEXT_OBSERVATIONS in arrays:
        kept &= _finite(arrays[Key.NEXT_OBSERVATIONS])
        broken = ~kept
        running = kept & _next_row(kept) & ~ended
        gaps = running & _jumps(arrays[Key.OBSERVATIONS], arrays[Key.NEXT_OBSERVATIONS])
        find_gaps(table, running & ~gaps, broken, period)  # Only for its rate: each row is whole.
    else:
        # A final row holds only an episode's last observation. Its marks are in it, or in the row before.
        final = observed & ~acted & (ended | np.roll(ended & ~before_start, 1))
        broken = ~kept & ~final
        before_final = _next_row(final) & ~before_start
        terminated |= before_final & _next_row(terminated)
        gaps = find_gaps(table, ~ended & ~final, final, period)
        whole = kept & _next_row(observed) & ~gaps & (before_final | ~ended)
        _end_a_step_early(table, terminated & kept & ~whole, whole, terminated)
        if lost := np.count_nonzero(kept & ~whole):
            table.notes.append(f"Left out, for want of a next observation: {counted(lost, 'row')}.")
        kept = whole

    if broken.any():
        table.notes.append(
            f"Left out, for a missing or non-finite value: {counted(np.count_nonzero(broken), 'row')}, "
            f"from {table.place(int(broken.argmax()))}. The episode is cut at each."
        )
    if gaps.any():
        table.notes.append(
            f"Episodes are cut at {counted(np.count_nonzero(gaps), 'gap')}, "
            f"the first after {table.place(int(gaps.argmax()))}."
        )
    if not kept.any():
        raise UserError(" ".join(["it holds no whole transition.", *table.notes, "Give a longer log."]))
    return Episodes(kept, terminated, ended | gaps | ~_next_row(kept))


def _starts_by_label(table: Table, acted: np.ndarray) -> np.ndarray:
    """A log labels every row, or only the first of each episode."""
    starts = np.zeros(len(table), bool)
    if Key.EPISODE not in table.arrays:
        return starts
    labels = table.arrays.pop(Key.EPISODE)
    [labelled] = np.nonzero(~np.isnan(labels))
    if 2 * len(labelled) <= np.count_nonzero(acted):
        if labelled[0] > acted.argmax():
            table.doubts.append(
                f"{printable(table.names[Key.EPISODE])} is mostly empty, and first given in "
                f"{table.place(labelled[0])}. Label every row, or the first row of each episode."
            )
        starts[labelled] = True
        return starts
    for change in np.flatnonzero(labels[labelled[1:]] != labels[labelled[:-1]]):
        above, below = labelled[change : change + 2]
        # A step without a label may belong to either episode, so it is joined to neither.
        starts[above + 1 : below] = acted[above + 1 : below]
        starts[below] = True
    return starts


def _end_a_step_early(table: Table, unseen: np.ndarray, whole: np.ndarray, terminated: np.ndarray) -> None:
    """Dropping the terminations whose outcome is `unseen` would teach that the task never ends."""
    [rows] = np.nonzero(_next_row(unseen) & whole)
    terminated[rows] = True
    if Key.REWARDS in table.arrays:
        table.arrays[Key.REWARDS][rows] += table.arrays[Key.REWARDS][rows + 1]
    if len(rows):
        table.notes.append(
            f"Moved to the step before, with its reward, as no final observation follows: "
            f"{counted(len(rows), 'termination')}."
        )


def _next_row(marks: np.ndarray) -> np.ndarray:
    """Whether the next row is marked."""
    return np.append(marks[1:], False)[: len(marks)]


def _finite(rows: np.ndarray) -> np.ndarray:
    finite = np.empty(len(rows), bool)
    for chunk in chunks(*rows.shape):
        finite[chunk] = np.isfinite(rows[chunk]).all(1)
    return finite


def _flags(table: Table, key: Key) -> np.ndarray:
    """An empty cell is no mark."""
    values = table.arrays.get(key, np.zeros(len(table), bool))
    if (odd := (values != 0) & (values != 1) & ~np.isnan(values)).any():
        row = int(odd.argmax())
        raise UserError(f"{key} is {values[row]:g} in {table.place(row)}. Give 0 or 1, or false or true.")
    return values == 1


def _jumps(observations: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Where the next row does not begin at this one's next observation."""
    jumps = np.zeros(len(observations), bool)
    for chunk in chunks(len(observations) - 1, observations.shape[1]):
        jumps[chunk] = ~np.isclose(following[chunk], observations[1:][chunk], 1e-5, 1e-7).all(1)
    return jumps
