"""A log as NumPy's .npz: an array for each of observations, actions, rewards and so on."""

import contextlib
import dataclasses
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.meaning import Meaning
from rl_lab.data.logs.header import SCALARS, Header
from rl_lab.data.logs.table import Columns, Key, LogLayout, Table, listed, side_by_side

MEANING = "meaning"
"""The array in which a recorded log has its env's `Meaning` and its columns' names, as JSON."""


def read_npz(file: Path, layout: LogLayout, given: Mapping[str, Any] | None) -> Table:
    """`given` is `data.columns`."""
    with open_archive(file) as archive:
        return read_arrays(archive, layout, given)


@contextlib.contextmanager
def open_archive(file: Path) -> Iterator[Any]:
    if not zipfile.is_zipfile(file):
        raise UserError("this is not a whole .npz file. Write it with numpy.savez.")
    try:
        with np.load(file, allow_pickle=False) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise UserError(f"this file is damaged ({error}). Write it again with numpy.savez.") from None


def read_arrays(archive: Mapping[str, Any], layout: LogLayout, given: Mapping[str, Any] | None) -> Table:
    table = _read(archive, layout, Header(list(archive), "array", given))
    if Key.NEXT_OBSERVATIONS not in table.arrays and len(table) == len(table.arrays[Key.ACTIONS]) + 1:
        _pad_last_row(table)
    _require_equal_lengths(table.arrays)
    return table


def _read(archive: Any, layout: LogLayout, header: Header) -> Table:
    table = Table({})
    recorded: dict[str, tuple[str, ...]] = {}
    if header.take(MEANING) is not None:
        table.meaning, recorded = _read_meaning(archive)
    for key, columns in layout.items():
        if (index := header.take(key)) is not None:
            array = read_numbers(archive, header.names[index])
            table.arrays[key] = _narrowed(_in_env_order(array, key, columns, recorded.get(key), table))
        elif parts := _read_parts(archive, header, key, columns):
            table.arrays[key] = np.concatenate(parts, 1) if key == Key.ACTIONS else side_by_side(parts)
        elif key != Key.NEXT_OBSERVATIONS:
            raise UserError(
                f"it has no array {key}, only {listed(list(archive)) or 'nothing'}. "
                f"Add it, or say which it is: +data.columns.{key}=NAME."
            )
    for key, index in header.take_scalars().items():
        name = table.names[key] = header.names[index]
        try:
            table.arrays[key] = _rows(read_numbers(archive, name), name, ())[:, 0]
        except UserError as error:
            raise UserError(f"{error} To pass over it, set +data.columns.{SCALARS[key][0]}=null.") from None
    header.account_for_unused(table)
    return table


def _read_parts(archive: Any, header: Header, key: Key, columns: Columns) -> list[np.ndarray]:
    """An array for each part of a Dict space, such as `observations.imu`, or none at all."""
    shapes = {f"{key}.{part}": shape for part, shape in columns.parts.items()}
    found = {name: header.names[index] for name in shapes if (index := header.take(name)) is not None}
    if not found:
        return []
    if missing := [name for name in shapes if name not in found]:
        raise UserError(f"it lacks {listed(missing)}. Add that, or leave the sensor out of the env.")
    parts = {
        name: _narrowed(_rows(read_numbers(archive, found[name]), name, shapes[name])) for name in shapes
    }
    _require_equal_lengths(parts)
    return list(parts.values())


def _read_meaning(archive: Any) -> tuple[Meaning, dict[str, tuple[str, ...]]]:
    try:
        record = json.loads(archive[MEANING].item())
        return Meaning.from_record(record), {key: tuple(names) for key, names in record["columns"].items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise UserError(
            f"its array {MEANING} is not as `rl-lab eval --record` writes it. "
            f"Set +data.columns.{MEANING}=null to pass over it."
        ) from None


def _in_env_order(
    array: np.ndarray, key: Key, columns: Columns, recorded: tuple[str, ...] | None, table: Table
) -> np.ndarray:
    """An array that holds all of `columns`, in the env's order if it was `recorded` in another."""
    if recorded and recorded != columns.names and math.prod(array.shape[1:]) == len(recorded):
        places = {name: index for index, name in enumerate(recorded)}
        if missing := [name for name in columns.names if name not in places]:
            table.doubts.append(
                f"its {key} were recorded without {listed(missing)}. Choose the env that it came from."
            )
        else:
            if key != Key.NEXT_OBSERVATIONS:
                table.notes.append(f"Its {key} are matched to the env's by name.")
            return array.reshape(len(array), len(recorded))[:, [places[name] for name in columns.names]]
    shape = next(iter(columns.parts.values())) if len(columns.parts) == 1 else (len(columns.names),)
    return _rows(array, key, shape, f", for {listed(columns.names)}")


def read_numbers(archive: Any, name: str) -> np.ndarray:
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


def _rows(array: np.ndarray, name: str, shape: tuple[int, ...], channels: str = "") -> np.ndarray:
    """As (rows, columns). Another shape of the same size is refused, since it may be transposed."""
    size = math.prod(shape)
    given, expected = ([length for length in each if length != 1] for each in (array.shape[1:], shape))
    if given not in (expected, [size]):
        wanted = ", ".join(map(str, ("steps", *shape)))
        raise UserError(
            f"{name} has the shape {array.shape}, and this env needs ({wanted}){channels}. "
            "Reshape it, or choose the env that it was logged from."
        )
    return array.reshape(len(array), size)


def _pad_last_row(table: Table) -> None:
    """The last observation is only the last step's outcome. It may have a time, but has no action."""
    for key, array in table.arrays.items():
        if len(array) == len(table) - 1:
            table.arrays[key] = np.concatenate([array, np.full((1, *array.shape[1:]), np.nan, np.float32)])


def _require_equal_lengths(arrays: Mapping[Any, np.ndarray]) -> None:
    (first, rows), *others = ((name, len(array)) for name, array in arrays.items())
    for name, count in others:
        if count != rows:
            raise UserError(f"{name} has {count:,} rows, and {first} has {rows:,}. Give each a row a step.")


def write_npz(file: Path, table: Table, layout: LogLayout) -> None:
    arrays: dict[str, Any] = {str(key): array for key, array in table.arrays.items()}
    for key, columns in layout.items():
        if len(columns.parts) == 1:
            arrays[key] = arrays[key].reshape(len(table), *next(iter(columns.parts.values())))
    record = dataclasses.replace(table.meaning, layout=None).record()
    record["columns"] = {key: columns.names for key, columns in layout.items()}
    arrays[MEANING] = json.dumps(record)
    with file.open("wb") as stream:  # Given a name that ends in .NPZ, NumPy would add to it.
        np.savez(stream, **arrays)
