"""Which rows of a log are whole transitions, and where their episodes end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.data.log_table import (
    ACTIONS,
    EPISODE,
    NEXT_OBSERVATIONS,
    OBSERVATIONS,
    REWARDS,
    TERMINATIONS,
    TIME,
    TRUNCATIONS,
    Table,
)

CHUNK_NUMBERS = 2**16
GAP = 1.5
"""Rows further apart than so many of the usual intervals have lost a step between them."""


class Episodes(NamedTuple):
    """Each has an entry for each row of the table."""

    kept: np.ndarray
    terminated: np.ndarray
    last: np.ndarray


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Few enough rows at a time that what is worked out from them takes little memory."""
    size = max(CHUNK_NUMBERS // width, 1)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def find_episodes(table: Table) -> Episodes:
    """Adds to the table's notes. Without next observations, each row's is the row below it."""
    arrays = table.arrays
    if REWARDS in arrays and np.isnan(arrays[REWARDS]).all():
        del arrays[REWARDS]
    terminated, truncated = _flags(table, TERMINATIONS), _flags(table, TRUNCATIONS)
    observed, acted = _finite(arrays[OBSERVATIONS]), _finite(arrays[ACTIONS])
    kept = observed & acted & (np.isfinite(arrays[REWARDS]) if REWARDS in arrays else True)
    ended, label_changes = terminated | truncated, np.zeros(len(table), bool)
    if EPISODE in arrays:
        labels = arrays.pop(EPISODE)
        label_changes[:-1] = (labels[1:] != labels[:-1]) & ~np.isnan(labels[1:]) & ~np.isnan(labels[:-1])
    elif not {NEXT_OBSERVATIONS, TERMINATIONS, TRUNCATIONS, TIME} & arrays.keys():
        table.notes.append("Nothing marks episodes, so it is read as one. If it is several, add `episode`.")
    label_changes[-1:] = True
    ended |= label_changes

    if NEXT_OBSERVATIONS in arrays:
        kept &= _finite(arrays[NEXT_OBSERVATIONS])
        broken = ~kept
        gaps = _jumps(arrays[OBSERVATIONS], arrays[NEXT_OBSERVATIONS]) & kept & _below(kept) & ~ended
    else:
        final = observed & ~acted & (ended | np.roll(ended & ~label_changes, 1))  # Only an observation.
        broken, closed = ~kept & ~final, _below(final) & ~label_changes
        terminated |= closed & _below(terminated)
        gaps = _pauses(arrays.pop(TIME), ~ended & ~final) if TIME in arrays else np.zeros(len(table), bool)
        whole = kept & _below(observed) & ~gaps & (closed | ~ended)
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
    return Episodes(kept, terminated, ended | gaps | ~_below(kept))


def _end_a_step_early(table: Table, unseen: np.ndarray, whole: np.ndarray, terminated: np.ndarray) -> None:
    """Dropping the terminations whose outcome is `unseen` would teach that the task never ends."""
    [rows] = np.nonzero(_below(unseen) & whole)
    terminated[rows] = True
    if REWARDS in table.arrays:
        table.arrays[REWARDS][rows] += table.arrays[REWARDS][rows + 1]
    if len(rows):
        table.notes.append(
            f"Moved to the step before, with its reward, as no final observation follows: "
            f"{counted(len(rows), 'termination')}."
        )


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def _below(marks: np.ndarray) -> np.ndarray:
    """Whether the next row is marked."""
    return np.append(marks[1:], False)[: len(marks)]


def _finite(rows: np.ndarray) -> np.ndarray:
    finite = np.empty(len(rows), bool)
    for chunk in chunks(*rows.shape):
        finite[chunk] = np.isfinite(rows[chunk]).all(1)
    return finite


def _flags(table: Table, key: str) -> np.ndarray:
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


def _pauses(time: np.ndarray, running: np.ndarray) -> np.ndarray:
    """Where the next row does not come one usual interval later."""
    intervals = np.append(np.diff(time.astype(float, copy=False)), np.nan)[: len(time)].astype(np.float32)
    known = intervals[running & np.isfinite(intervals)]
    usual = np.median(known, overwrite_input=True) if len(known) else np.inf
    if usual <= 0:
        raise UserError("its time does not rise from row to row. Sort it, or remove that column.")
    return running & ((intervals <= 0) | (intervals > GAP * usual))
