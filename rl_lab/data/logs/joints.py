"""A log of the targets that a robot's joints were sent, and of the positions that they reached."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from rl_lab.core.errors import UserError, counted, suggest
from rl_lab.data.logs.clock import GAP, SMALL_UNITS
from rl_lab.data.logs.csv_file import read_csv, read_header
from rl_lab.data.logs.header import Header, given_names, plain, time_unit
from rl_lab.data.logs.npz_file import open_archive, read_numbers
from rl_lab.data.logs.table import Columns, Key, Table, listed, printable

SIGNALS = {"position": Key.OBSERVATIONS, "target": Key.ACTIONS}
LONGEST_INTERVAL = 0.2
"""In seconds. A slower log shows nothing of a motor."""
PAUSE_SECONDS, PAUSE_ROWS = 0.06, 3.5
"""Over a gap that is longer than both, the targets are not interpolated."""
SHORTEST_PIECE, SHORTEST_LOG, LONGEST_LOG = 0.5, 2.0, 120.0
IDLE_SECONDS = 1.0
"""Of constant targets that are kept at either end."""


@dataclass(frozen=True)
class JointLog:
    """`position` and `target` are (rows, joints). A row's target was sent after its position was read.

    time: In seconds, rising.
    interval: The usual time from row to row.
    gains: `kp` and `kd` for each joint, if the file has them.
    notes: What the user should be told of how it was read.
    doubts: Signs that it would be misread.
    """

    joints: list[str]
    time: np.ndarray
    position: np.ndarray
    target: np.ndarray
    interval: float
    gains: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, time=self.time[rows], position=self.position[rows], target=self.target[rows])

    def pieces(self) -> list[Self]:
        """The stretches between its pauses."""
        pauses = np.diff(self.time) > max(PAUSE_SECONDS, PAUSE_ROWS * self.interval)
        edges = [0, *(np.flatnonzero(pauses) + 1), len(self.time)]
        return [self[start:stop] for start, stop in pairwise(edges)]

    def mean_targets(self, edges: np.ndarray) -> np.ndarray:
        """(len(edges) - 1, joints) The mean target between these times. Each holds until the next."""
        intervals = np.diff(self.time)
        parts = np.where(intervals > GAP * self.interval, np.rint(intervals / self.interval), 1)
        # The robot was still sent the targets of rows that the logger dropped, so they are interpolated.
        rows = np.append(0, np.cumsum(parts))
        every_row = np.arange(rows[-1] + 1)
        time = np.interp(every_row, rows, self.time)
        target = np.column_stack([np.interp(every_row, rows, column) for column in self.target.T])

        areas = np.diff(time)[:, None] * target[:-1]
        integral = np.vstack((np.zeros(len(self.joints)), np.cumsum(areas, axis=0)))
        last = np.maximum(np.searchsorted(time, edges, side="right") - 1, 0)
        at_edges = integral[last] + (edges - time[last])[:, None] * target[last]
        return np.diff(at_edges, axis=0) / np.diff(edges)[:, None]


def read_joint_log(file: Path, joints: Sequence[str], given: Mapping[str, Any] | None) -> JointLog:
    """Those of `joints` that the file has, in their order. `given` is `data.columns`."""
    if not file.is_file():
        raise UserError("there is no such file. Give the path of an .npz or a CSV file.")
    columns = given_names(given)
    aliases = {joint: columns.pop(joint, joint) for joint in joints}
    read = _read_npz if file.suffix.lower() == ".npz" else _read_csv
    table, logged, gains = read(file, aliases, columns)
    if Key.TIME not in table.arrays:
        raise UserError("it has no time. Add that, in seconds, or say which it is: +data.columns.time=NAME.")
    time = table.arrays[Key.TIME].astype(float) + 1e-9 * table.arrays.get(Key.NANOSECONDS, 0.0)
    position, target = (table.arrays[key].astype(float) for key in SIGNALS.values())
    rows = _in_time_order(table, time, _complete_rows(table, time, logged))
    time = time[rows] - time[rows[0]]
    time *= _seconds_per_tick(table, np.diff(time))
    interval = float(np.median(np.diff(time)))
    log = JointLog(logged, time, position[rows], target[rows], interval, gains, table.notes, table.doubts)
    return _without_fragments(_without_idle_ends(log))


_Read = tuple[Table, list[str], dict[str, np.ndarray]]
"""The table, the joints of its columns, and their gains."""


def _read_csv(file: Path, aliases: dict[str, str | None], given: dict[str, str | None]) -> _Read:
    cells = read_header(file, [f"{signal}.{alias}" for signal in SIGNALS for alias in aliases.values()])
    found: dict[str, dict[str, str]] = {signal: {} for signal in SIGNALS}
    for cell in map(str.strip, cells):
        for signal in SIGNALS:
            if plain(cell).startswith(f"{signal} "):
                name = cell[cell.casefold().index(signal) + len(signal) + 1 :]
                found[signal][plain(name)] = name
    positions, targets = found.values()
    if not (paired := [name for key, name in positions.items() if key in targets]):
        raise UserError(
            f"no joint has both of the columns position.JOINT and target.JOINT. It has: {listed(cells)}. "
            "Name them so."
        )
    places, doubts = _match(paired, aliases)
    layout = {
        key: Columns(tuple(f"{signal}.{paired[index]}" for index in places.values()), {})
        for signal, key in SIGNALS.items()
    }
    table = read_csv(file, layout, given)
    table.doubts = doubts  # Its own are about episodes.
    return table, list(places), {}


def _read_npz(file: Path, aliases: dict[str, str | None], given: dict[str, str | None]) -> _Read:
    with open_archive(file) as archive:
        header = Header(archive.files, "array", given)
        required = ("joint_names", *SIGNALS)
        found = {name: header.take(name) for name in (*required, "kp", "kd")}
        names = {name: header.names[index] for name, index in found.items() if index is not None}
        if missing := [name for name in required if name not in names]:
            raise UserError(
                f"it has no array {missing[0]}, only {listed(archive.files) or 'nothing'}. "
                f"Add it, or say which it is: +data.columns.{missing[0]}=NAME."
            )
        theirs = _joint_names(archive, names.pop("joint_names"))
        arrays = {name: read_numbers(archive, names[name]) for name in SIGNALS}
        gains = {name: _gain(archive, names[name], len(theirs)) for name in ("kp", "kd") if name in names}
        table = Table({})
        for key, index in header.take_scalars().items():
            if key in (Key.TIME, Key.NANOSECONDS):
                table.names[key] = header.names[index]
                table.arrays[key] = read_numbers(archive, header.names[index]).ravel()
    places, table.doubts = _match(theirs, aliases)
    rows, columns = len(table.arrays.get(Key.TIME, arrays["position"])), list(places.values())
    for name, array in arrays.items():
        if array.shape != (rows, len(theirs)):
            raise UserError(
                f"{name} has the shape {array.shape}, and its times and joint_names need "
                f"{(rows, len(theirs))}. Give it a row for each time, and a column for each joint."
            )
        table.arrays[SIGNALS[name]] = array[:, columns]
    return table, list(places), {name: values[columns] for name, values in gains.items()}


def _joint_names(archive: Any, name: str) -> list[str]:
    try:
        array = archive[name]
    except ValueError:  # Python objects, as pandas gives them.
        array = np.empty(0, object)
    if array.dtype.kind not in "US":
        raise UserError(f"{name} is not text, and nothing is unpickled. Save numpy.array(names, dtype=str).")
    return array.astype(str).ravel().tolist()


def _gain(archive: Any, name: str, joints: int) -> np.ndarray:
    values = archive[name].ravel()
    numbers = values.dtype.kind in "iuf" and np.isfinite(values).all() and (values >= 0).all()
    if not numbers or len(values) not in (1, joints):
        raise UserError(
            f"{name} is neither one gain nor one for each joint. "
            f"To pass over it, set +data.columns.{name}=null."
        )
    return np.broadcast_to(values.astype(float), joints)


def _match(theirs: list[str], aliases: dict[str, str | None]) -> tuple[dict[str, int], list[str]]:
    """The place in `theirs` of each joint that is there, and doubts about the other names."""
    header = Header(theirs, "joint", {joint: alias for joint, alias in aliases.items() if alias != joint})
    places = {joint: index for joint in aliases if (index := header.take(joint)) is not None}
    left_out = {plain(joint) for joint, alias in aliases.items() if alias is None}
    if not (unknown := [name for name in header.unused() if plain(name) not in left_out]) and places:
        return places, []
    if not unknown:
        raise UserError("it has no joint to fit. Log at least one, or leave out fewer with data.columns.")
    free = [joint for joint in aliases if joint not in places] or list(aliases)
    doubt = (
        f"the robot has no position-controlled joint named {listed(unknown)}. {suggest(unknown[0], free)} "
        f"Say which joint each is, as in +data.columns.JOINT={printable(unknown[0])}."
    )
    if not places:
        raise UserError(doubt)
    return places, [doubt]


def _complete_rows(table: Table, time: np.ndarray, joints: list[str]) -> np.ndarray:
    known = np.isfinite(np.column_stack([time, *(table.arrays[key] for key in SIGNALS.values())]))
    [rows] = np.nonzero(known.all(axis=1))
    if len(rows) < 10:
        names = ["time", *(f"{signal}.{joint}" for signal in SIGNALS for joint in joints)]
        emptiest = f", as {names[known.sum(axis=0).argmin()]} is empty" if len(rows) < len(time) / 2 else ""
        raise UserError(f"it has {counted(len(rows), 'complete row')}{emptiest}. Log about 20 s.")
    if len(rows) < len(time):
        table.notes.append(f"Left out: {counted(len(time) - len(rows), 'row')} with a missing value.")
    return rows


def _in_time_order(table: Table, time: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Sorts rows that arrived a little late, and keeps one row of each time."""
    name, stamps = printable(table.names[Key.TIME]), time[rows]
    _, first = np.unique(stamps, return_index=True)
    if len(first) < 0.75 * len(rows) and (np.diff(stamps) >= 0).all():
        raise UserError(f"many rows share each value of {name}. Log it with more digits, as float64.")
    late = np.maximum.accumulate(stamps) - stamps > 10 * np.median(np.abs(np.diff(stamps)))
    if late.any():
        raise UserError(
            f"{name} jumps back in {table.place(rows[late.argmax()])}. Give one recording, in time's order."
        )
    if (np.diff(stamps) <= 0).any():
        table.notes.append(f"Rows are sorted by {name}, and only the first of each value is kept.")
    return rows[first]


def _seconds_per_tick(table: Table, intervals: np.ndarray) -> float:
    name, usual = printable(table.names[Key.TIME]), float(np.median(intervals))
    stated = time_unit(name)
    if usual * (stated or 1) <= LONGEST_INTERVAL:
        return stated or 1.0
    if not stated and usual > 1:  # Steps of 1 may as well count rows.
        for unit, seconds in SMALL_UNITS.items():
            if usual * seconds <= LONGEST_INTERVAL:
                table.notes.append(
                    f"{name} is taken to count {unit}, which gives {1 / usual / seconds:.4g} Hz."
                )
                return seconds
    raise UserError(
        f"{name} rises by {usual:g} a row. Log at 50 Hz or more, and give the time in seconds or with its "
        "unit in its name, as in time_ms."
    )


def _without_idle_ends(log: JointLog) -> JointLog:
    """Or the part that is held out might show a robot at rest."""
    [changes] = np.nonzero(np.diff(log.target, axis=0).any(axis=1))
    if not len(changes):
        return log
    first, last = log.time[changes[[0, -1]]]
    kept = (log.time >= first - IDLE_SECONDS) & (log.time <= last + IDLE_SECONDS)
    if not kept.all():
        log.notes.append(f"Left out: {counted((~kept).sum(), 'row')} at its ends, where no target changes.")
    return log[kept]


def _without_fragments(log: JointLog) -> JointLog:
    pieces = log.pieces()
    usable = [piece.time for piece in pieces if np.ptp(piece.time) >= SHORTEST_PIECE]
    seconds = sum(np.ptp(time) for time in usable)
    if not SHORTEST_LOG <= seconds <= LONGEST_LOG:
        between = f" between its {counted(len(pieces) - 1, 'gap')}" if len(pieces) > 1 else ""
        raise UserError(
            f"it has {seconds:.4g} s of motion{between}. Give {SHORTEST_LOG:g} to {LONGEST_LOG:g} s; "
            "about 20 are enough."
        )
    if len(pieces) > 1:
        log.notes.append(
            f"It has {counted(len(pieces) - 1, 'long gap')}, after which the replay starts anew."
        )
    return log[np.isin(log.time, np.concatenate(usable))]
