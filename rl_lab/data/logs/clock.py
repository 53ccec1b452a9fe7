"""What a log's clock and step counter show: where steps are missing, and the rate that it was logged at."""

from typing import NamedTuple

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.data.logs.header import plain, time_unit
from rl_lab.data.logs.table import Key, Table, printable

GAP = 1.5
"""Rows further apart than so many of the usual intervals have lost a step between them."""
ONE_LOST_STEP = 2.5
"""Longer intervals than so many of the usual are pauses, and do not count towards the rate."""
RATE_TOLERANCE = 1.1
"""A real control loop may run this many times slower or faster than it is meant to."""
SMALL_UNITS = {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}


class _Timing(NamedTuple):
    """The rows after which a step is missing, and two estimates of the time from row to row.

    Dropped rows raise the mean, and rounded stamps move the median, so the truth lies between them.
    """

    gaps: np.ndarray
    median: float = np.nan
    mean: float = np.nan

    def fits(self, period: float) -> bool:
        shortest, longest = sorted((self.median, self.mean))
        return shortest / RATE_TOLERANCE <= period <= longest * RATE_TOLERANCE


def find_gaps(table: Table, running: np.ndarray, final: np.ndarray, period: float | None) -> np.ndarray:
    """The rows after which a step is missing. Doubts a log whose rate is not that of `period`.

    running: The rows that the next row should follow by one step.
    final: The rows with only an episode's last observation.
    """
    gaps = np.zeros(len(table), bool)
    for key in (Key.STEP, Key.TIME):
        if key not in table.arrays:
            continue
        name = printable(table.names[key])
        unit = time_unit(name) if key == Key.TIME else None
        stamps = table.arrays.pop(key).astype(float) * (unit or 1)
        if key == Key.TIME and Key.NANOSECONDS in table.arrays:
            stamps += 1e-9 * table.arrays.pop(Key.NANOSECONDS).astype(float)
        intervals = _intervals(stamps, final)
        known = intervals[running & np.isfinite(intervals)]
        if not len(known):
            continue
        usual = float(np.median(known))
        if usual < 0 or known.max() <= 0:
            if Key.NEXT_OBSERVATIONS in table.arrays:  # Those show the gaps without a clock.
                continue
            raise UserError(
                f"{name} does not rise from row to row. Sort the log by it, or set +data.columns.{key}=null."
            )
        if usual == 0:
            tick = min(float(known[known > 0].min()), 1.0)
            timing = _read_coarse_clock(intervals, running, tick)
            table.notes.append(f"Many rows share each value of {name}, so it shows only the longer gaps.")
        else:
            leaps = running & ((intervals <= 0) | (intervals > GAP * usual))
            timing = _Timing(
                leaps, usual, float(known[(known >= 0) & (known < ONE_LOST_STEP * usual)].mean())
            )
        gaps |= timing.gaps
        counts_steps = key == Key.STEP or (plain(name) == "t" and usual == 1)
        if period and not counts_steps and not np.isnan(timing.median):
            _check_rate(table, timing, period, name, unit is not None)
    return gaps


def _intervals(stamps: np.ndarray, final: np.ndarray) -> np.ndarray:
    """From each row to the next. A missing stamp is put between its neighbours', so that it hides no gap."""
    [stamped] = np.nonzero(np.isfinite(stamps))
    [missing] = np.nonzero(~np.isfinite(stamps) & ~final)
    if len(stamped):
        stamps[missing] = np.interp(missing, stamped, stamps[stamped], left=np.nan, right=np.nan)
    return np.diff(stamps, append=np.nan)


def _read_coarse_clock(intervals: np.ndarray, running: np.ndarray, tick: float) -> _Timing:
    """A clock that stands still over several rows, such as one of whole seconds."""
    gaps = running & ((intervals < 0) | (intervals > GAP * tick))
    [ends] = np.nonzero((intervals != 0) | ~running)  # The last row of each stamp.
    ticked = running[ends] & ~gaps[ends] & np.isfinite(intervals[ends])
    whole = ticked[:-1] & ticked[1:]
    if not whole.any():
        return _Timing(gaps)
    starts, counts = ends[:-1][whole], np.diff(ends)[whole]
    usual = float(np.median(counts))
    for start, count in zip(starts, counts, strict=True):
        if count + 1 < usual / RATE_TOLERANCE:  # Steps are missing, and it cannot be told where.
            gaps[start : start + count + 1] = True
    return _Timing(gaps, tick / usual, tick / float(counts.mean()))


def _check_rate(table: Table, timing: _Timing, period: float, name: str, unit_is_stated: bool) -> None:
    if timing.fits(period):
        return
    for unit, seconds in SMALL_UNITS.items():
        if not unit_is_stated and timing.fits(period / seconds):
            table.notes.append(f"{name} is taken to count {unit}, which fits the env's rate.")
            return
    taken = "" if unit_is_stated else ", in seconds"
    table.doubts.append(
        f"by {name}{taken}, it has {1 / timing.median:.4g} Hz, and this env acts at {1 / period:.4g} Hz. "
        "Log a row for each action, or give the env the log's rate. If that is not the robot's own clock, "
        "set +data.columns.time=null."
    )
