"""A log as its file has it: a row a step, in the env's own units. Also its .npz form."""

import math
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError

OBSERVATIONS, NEXT_OBSERVATIONS, ACTIONS = "observations", "next_observations", "actions"
REWARDS, TERMINATIONS, TRUNCATIONS, EPISODE, TIME = (
    "rewards",
    "terminations",
    "truncations",
    "episode",
    "time",
)
SCALARS = {
    REWARDS: ("reward", "rewards"),
    TERMINATIONS: ("terminated", "termination", "terminations", "terminal", "terminals"),
    TRUNCATIONS: ("truncated", "truncation", "truncations", "timeout", "timeouts"),
    EPISODE: ("episode", "episodes", "episode_id"),
    TIME: ("time", "timestamp", "time_s", "t", "step"),
}
"""Each with the names that it may have in a file. The first is the one that a CSV is written with."""
AMBIGUOUS_ENDS = ("done", "dones")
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
    notes: What the user should be told of how it was read.
    """

    arrays: dict[str, np.ndarray]
    lines: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.arrays[OBSERVATIONS])

    def place(self, row: int) -> str:
        return f"row {row:,}" if self.lines is None else f"line {self.lines[row]:,}"

    def note_unused(self, unused: list[str], kind: str) -> None:
        """Refuses where the one thing that tells of episodes' ends would be passed over."""
        ends = [name for name in unused if name.strip().lower() in AMBIGUOUS_ENDS]
        if ends and TERMINATIONS not in self.arrays:
            raise UserError(
                f"the {kind} {ends[0]} may mark terminations or time limits. Rename it to terminations if "
                "the task ended there, or else to truncations."
            )
        if unused:
            self.notes.append(f"Not used: the {kind}{'s' * (len(unused) > 1)} {listed(unused)}.")


def listed(names: list[str]) -> str:
    shown = ", ".join(
        name[:60] if name[:60].isprintable() else ascii(name[:60])[1:-1] for name in names[:LISTED_NAMES]
    )
    return shown + f" and {len(names) - LISTED_NAMES} more" * (len(names) > LISTED_NAMES)


def read_npz(file: Path, layout: LogLayout) -> Table:
    if not zipfile.is_zipfile(file):
        raise UserError("this is not a whole .npz file. Write it with numpy.savez.")
    try:
        with np.load(file, allow_pickle=False) as archive:
            table = _from_archive(archive, layout)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise UserError(f"this file is damaged ({error}). Write it again with numpy.savez.") from None
    _require_equal_lengths(table.arrays)
    return table


def _from_archive(archive: Any, layout: LogLayout) -> Table:
    unused = {name.lower(): name for name in archive.files}

    def take(name: str) -> np.ndarray:
        return _numbers(archive, unused.pop(name.lower()))

    table = Table({})
    for key, columns in layout.wide().items():
        apart = {f"{key}.{part}": shape for part, shape in columns.parts.items()}
        if key in unused:
            table.arrays[key] = _narrowed(_rows(take(key), key, columns))
        elif any(name.lower() in unused for name in apart):
            if missing := [name for name in apart if name.lower() not in unused]:
                raise UserError(f"it lacks {listed(missing)}. Add that, or leave the sensor out of the env.")
            parts = {name: _narrowed(_part(take(name), name, shape)) for name, shape in apart.items()}
            _require_equal_lengths(parts)
            table.arrays[key] = np.concatenate(list(parts.values()), 1)
        elif key != NEXT_OBSERVATIONS:
            raise UserError(f"it has no array {key}, only {listed(archive.files) or 'nothing'}. Add it.")
    for key, names in SCALARS.items():
        if name := next((name for name in names if name in unused), None):
            table.arrays[key] = _part(take(name), name, ())[:, 0]
    table.note_unused(list(unused.values()), "array")
    if NEXT_OBSERVATIONS not in table.arrays and len(table) == len(table.arrays[ACTIONS]) + 1:
        for key in table.arrays.keys() - {OBSERVATIONS}:  # The last row is then only the last step's outcome.
            array = table.arrays[key]
            table.arrays[key] = np.concatenate([array, np.full((1, *array.shape[1:]), np.nan, np.float32)])
    return table


def _numbers(archive: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(archive[name])
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        array = np.empty(0, object)
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise UserError(
            f"{name} is not an array of numbers, and nothing is unpickled. Save it as one, a row a step."
        )
    return array


def _narrowed(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # What overflows is infinite, and is counted as that.
        return array.astype(np.float32) if array.itemsize > 4 else array


def _rows(array: np.ndarray, name: str, columns: Columns) -> np.ndarray:
    shape = next(iter(columns.parts.values())) if len(columns.parts) == 1 else (len(columns.names),)
    return _part(array, name, shape, f", for {listed(list(columns.names))}")


def _part(array: np.ndarray, name: str, shape: tuple[int, ...], channels: str = "") -> np.ndarray:
    """Shaped (rows, columns). Any other arrangement of as many numbers may be a transposition."""
    size = math.prod(shape)
    if [n for n in array.shape[1:] if n != 1] not in ([n for n in shape if n != 1], [size]):
        wanted = ", ".join(map(str, ("steps", *shape)))
        raise UserError(
            f"{name} has the shape {array.shape}, and this env needs ({wanted}){channels}. "
            "Reshape it, or choose the env that it was logged from."
        )
    return array.reshape(len(array), size)


def _require_equal_lengths(arrays: dict[str, np.ndarray]) -> None:
    (first, rows), *others = ((name, len(array)) for name, array in arrays.items())
    for name, count in others:
        if count != rows:
            raise UserError(f"{name} has {count:,} rows, and {first} has {rows:,}. Give each a row a step.")


def write_npz(file: Path, table: Table, layout: LogLayout) -> None:
    arrays: dict[str, Any] = dict(table.arrays)
    for key, columns in layout.wide().items():
        if len(columns.parts) == 1:
            arrays[key] = arrays[key].reshape(len(table), *next(iter(columns.parts.values())))
    with file.open("wb") as stream:  # Given a name that ends in .NPZ, NumPy would add to it.
        np.savez(stream, **arrays)
