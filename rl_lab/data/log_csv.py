"""A log as CSV: a header that names the channels, then a row a step."""

import csv
import itertools
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.machine import require_memory
from rl_lab.data.log_table import (
    ACTIONS,
    EPISODE,
    NEXT_OBSERVATIONS,
    OBSERVATIONS,
    SCALARS,
    TIME,
    LogLayout,
    Table,
    listed,
)

DELIMITERS = ",;\t|"
HEADER_LINES = 50
"""The header may follow a title or comments, up to this line."""
CHUNK_CELLS = 20_000
NUMBER = re.compile(r"[-+.,]*\d[-+.,\deE]*\s*")
WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0} | dict.fromkeys(
    ("", "na", "n/a", "#n/a", "null", "none"), math.nan
)


def column_names(layout: LogLayout) -> dict[str, list[str]]:
    observed = list(layout.observation.names)
    return {
        OBSERVATIONS: observed,
        ACTIONS: list(layout.action.names),
        NEXT_OBSERVATIONS: [f"next_{name}" for name in observed],
    }


def read_csv(file: Path, layout: LogLayout) -> Table:
    names = column_names(layout)
    with file.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        head = list(itertools.islice(stream, HEADER_LINES))
        start, delimiter, header = _find_header(head, names[OBSERVATIONS] + names[ACTIONS])
        places = _places(header, names)
        table = _empty_table(places, len(head) + sum(1 for _ in stream))
        used = {index for indices in places.values() for index in indices}
        table.notes += [f"The header is taken to be line {start + 1}."] * any(map(str.strip, head[:start]))
        table.note_unused([name for i, name in enumerate(header) if i not in used and name.strip()], "column")
        stream.seek(0)
        body = ("" if number <= start else line for number, line in enumerate(stream))
        reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            _fill(table, _rows(reader, len(header)), header, places, _Numbers(delimiter))
        except csv.Error as error:
            raise UserError(f"line {reader.line_num:,} is not CSV ({error}). Check its quotes.") from None
    return table


def _plain(name: str) -> str:
    """The same for `Observation[01]` and `observation.1`."""
    return ".".join(word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", name.casefold()))


def _find_header(lines: list[str], needed: list[str]) -> tuple[int, str, list[str]]:
    """The line and the delimiter that name the most channels."""
    if not "".join(lines).strip():
        raise UserError("the file is empty. Give it a header and a row a step.")
    if "\0" in lines[0]:
        raise UserError("this is not UTF-8 text. Save it as CSV UTF-8.")
    wanted, best = set(map(_plain, needed)), (-1, 0)
    for (number, line), delimiter in itertools.product(enumerate(lines), DELIMITERS):
        cells = [cell.strip().strip('"') for cell in line.split(delimiter)]
        score = len(wanted.intersection(map(_plain, cells))), len(cells)
        if score > best and line.strip():
            best, found = score, (number, delimiter)
    number, delimiter = found
    header = next(csv.reader([lines[number]], delimiter=delimiter, skipinitialspace=True))
    while len(header) > 1 and not header[-1].strip():
        header.pop()
    return number, delimiter, header


def _places(header: list[str], names: dict[str, list[str]]) -> dict[str, list[int]]:
    """The file's columns that make up each array."""
    found: dict[str, list[int]] = {}
    for index, cell in enumerate(header):
        found.setdefault(_plain(cell), []).append(index)

    def place(name: str) -> int | None:
        alike = found.get(_plain(name), [])
        if len(alike) > 1 and len(alike := [index for index in alike if header[index] == name]) != 1:
            raise UserError(f"more than one column is named {name}. Keep one.")
        return alike[0] if alike else None

    places: dict[str, Any] = {key: list(map(place, wanted)) for key, wanted in names.items()}
    if len(names[ACTIONS]) == 1 and places[ACTIONS] == [None]:
        places[ACTIONS] = [place("action")]
    if set(places[NEXT_OBSERVATIONS]) == {None}:
        del places[NEXT_OBSERVATIONS]
    if missing := [n for key in places for n, at in zip(names[key], places[key], strict=True) if at is None]:
        taken = {index for indices in places.values() for index in indices}
        others = [cell for index, cell in enumerate(header) if index not in taken]
        raise UserError(
            f"no column is named {listed(missing)}. Its other columns are: {listed(others) or 'none'}.\n"
            "Name a column for each of the env's channels, as `rl-lab eval RUN --record FILE.csv` does."
        )
    taken = {index for indices in places.values() for index in indices}
    for key, spellings in SCALARS.items():
        if free := [index for index in map(place, spellings) if index is not None and index not in taken]:
            places[key] = free[:1]
    if NEXT_OBSERVATIONS in places:  # They show gaps better than a clock does.
        places.pop(TIME, None)
    return places


def _empty_table(places: dict[str, list[int]], rows: int) -> Table:
    require_memory(4 * rows * sum(map(len, places.values())), f"its {rows:,} lines")
    arrays = {
        key: np.empty((rows, len(indices)), float if key in (TIME, EPISODE) else np.float32)
        for key, indices in places.items()
    }
    return Table(arrays, np.empty(rows, np.uint32))


def _rows(reader: Any, width: int) -> Iterator[tuple[int, list[str]]]:
    """Those that are neither blank nor a comment, each with its line."""
    filled = ((reader.line_num, row) for row in reader if row and (row[0].strip() or "".join(row).strip()))
    hashed = plain = False
    for line, row in filled:
        if row[0].startswith("#"):
            # A step that was commented out, or begins with a spreadsheet's #N/A, leaves a hole.
            if len(row) >= width and any(map(NUMBER.fullmatch, row[1:])):
                hashed = True
                yield line, [""] * width
        elif len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
            plain = True
            yield line, row
        elif len(row) < width and next(filled, None) is None:  # The logger was stopped within its last line.
            yield line, [""] * width
        else:
            raise UserError(
                f"line {line:,} has {len(row)} cells, and the header has {width}. Mend or remove that line."
            )
    if hashed and not plain:
        raise UserError("every row begins with #, which marks a comment. Put another column first.")


def _fill(
    table: Table,
    rows: Iterator[tuple[int, list[str]]],
    header: list[str],
    places: dict[str, list[int]],
    numbers: "_Numbers",
) -> None:
    assert table.lines is not None
    count = 0
    while chunk := list(itertools.islice(rows, CHUNK_CELLS // len(header) + 100)):
        lines, cells = zip(*chunk, strict=True)
        columns, filled = list(zip(*cells, strict=False)), slice(count, count := count + len(lines))
        table.lines[filled] = lines
        for key, indices in places.items():
            for at, index in enumerate(indices):
                with np.errstate(over="ignore"):  # What overflows is infinite, and is counted as that.
                    table.arrays[key][filled, at] = numbers.column(columns[index], key, header[index], lines)
    table.arrays = {key: a[:count, 0] if key in SCALARS else a[:count] for key, a in table.arrays.items()}
    table.notes += ["Commas in numbers are read as decimal marks."] * numbers.comma


class _Numbers:
    """Reads cells. Unless commas part the cells, they may be the decimal mark, in the whole file."""

    def __init__(self, delimiter: str) -> None:
        self.comma_allowed = delimiter != ","
        self.comma = self.point = False

    def column(self, cells: Sequence[str], key: str, name: str, lines: Sequence[int]) -> np.ndarray:
        if self.comma_allowed and key not in (TIME, EPISODE):
            text = "".join(cells)
            self.comma, self.point = self.comma or "," in text, self.point or "." in text
            if self.comma and self.point:
                at = next(at for at, cell in enumerate(cells) if "," in cell or "." in cell)
                raise UserError(
                    f"its numbers hold both commas and points ({listed([name])} is "
                    f"{listed([cells[at]])} in line {lines[at]:,}). "
                    "Write them with one decimal mark and no thousands separator."
                )
        if self.comma_allowed:
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            return np.array(cells, float)
        except ValueError:
            return np.array([_cell(cell, key, name, line) for cell, line in zip(cells, lines, strict=True)])


def _cell(text: str, key: str, name: str, line: int) -> float:
    try:
        return float(text)
    except ValueError:
        text = text.strip()
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    if key == EPISODE:  # Any label will do.
        return zlib.crc32(text.encode())
    try:
        if key == TIME:
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        pass
    kind = (
        "seconds or an ISO 8601 time" if key == TIME else "a plain number, with a point as its decimal mark"
    )
    raise UserError(
        f"{listed([name])} is '{listed([text])}' in line {line:,}. Give {kind}, or leave it empty."
    )


def write_csv(file: Path, table: Table, layout: LogLayout) -> None:
    names = column_names(layout) | {key: spellings[:1] for key, spellings in SCALARS.items()}
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerow(name for key in table.arrays for name in names[key])
        # Nine digits bring every float32 back exactly.
        np.savetxt(stream, np.column_stack(list(table.arrays.values())), "%.9g", ",")
