"""A log as CSV: a header that names the channels, then a row a step."""

import csv
import gzip
import itertools
import re
import zlib
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from rl_lab.core.errors import UserError
from rl_lab.core.machine import require_memory
from rl_lab.data.logs.header import SCALARS, Header, flattened, plain
from rl_lab.data.logs.table import (
    ACTIONS,
    EPISODE,
    NANOSECONDS,
    NEXT_OBSERVATIONS,
    OBSERVATIONS,
    STEP,
    TIME,
    LogLayout,
    Table,
    listed,
    printable,
)

DELIMITERS = ",;\t|"
HEADER_LINES = 50
"""The header may follow a title or comments, up to this line."""
CHUNK_CELLS = 200_000
NUMBER = re.compile(r"[-+.,]*\d[-+.,\deE]*\s*")
FLAG_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none")


def read_csv(file: Path, layout: LogLayout, given: Mapping[str, Any] | None) -> Table:
    """`given` is `data.columns`."""
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig", errors="replace") as stream:
            return _read(stream, layout, given)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"this is not a whole gzip file ({error}). Copy or compress it again.") from None


def _read(stream: TextIO, layout: LogLayout, given: Mapping[str, Any] | None) -> Table:
    names = _column_names(layout)
    head = list(itertools.islice(stream, HEADER_LINES))
    expected = [*names[OBSERVATIONS], *names[ACTIONS], *filter(None, flattened(given or {}).values())]
    header_line, delimiter, cells = _find_header(head, expected)
    header = Header(cells, "column", given)
    places = _take_channels(header, names)
    scalars = header.take_scalars()
    places |= {key: [index] for key, index in scalars.items()}

    numeric = [index for key in places.keys() - {EPISODE, TIME} for index in places[key]]
    body = _survey(_after(stream, header_line), header_line, delimiter, len(cells), numeric)
    arrays = _parse(_after(stream, header_line), body, cells, places)
    table = Table(arrays, np.array(body.lines), {key: cells[index] for key, index in scalars.items()})
    if "".join(head[: header_line - 1]).strip():
        table.notes.append(f"The header is taken to be line {header_line}.")
    if body.decimal == ",":
        table.notes.append("Commas in numbers are read as decimal marks.")
    header.account_for_unused(table)
    return table


def _column_names(layout: LogLayout) -> dict[str, list[str]]:
    observed = list(layout.observation.names)
    following = [f"next_{name}" for name in observed]
    return {OBSERVATIONS: observed, ACTIONS: list(layout.action.names), NEXT_OBSERVATIONS: following}


def _after(stream: TextIO, line: int) -> TextIO:
    stream.seek(0)
    for _ in range(line):
        stream.readline()
    return stream


def _find_header(lines: list[str], expected: list[str]) -> tuple[int, str, list[str]]:
    """The line and the delimiter that give the most expected names, and that line's cells."""
    if not "".join(lines).strip():
        raise UserError("the file is empty. Give it a header and a row a step.")
    if "\0" in lines[0]:
        raise UserError("this is not UTF-8 text. Save it as CSV UTF-8, plain or as .csv.gz.")
    wanted = set(map(plain, expected))

    def score(candidate: tuple[int, str]) -> tuple[int, int]:
        cells = lines[candidate[0]].split(candidate[1])
        return len(wanted.intersection(map(plain, cells))), len(cells)

    filled = [index for index, line in enumerate(lines) if line.strip()]
    index, delimiter = max(itertools.product(filled, DELIMITERS), key=score)
    cells = next(csv.reader([lines[index]], delimiter=delimiter, skipinitialspace=True))
    while len(cells) > 1 and not cells[-1].strip():
        cells.pop()
    return index + 1, delimiter, cells


def _take_channels(header: Header, names: dict[str, list[str]]) -> dict[str, list[int]]:
    """The file's columns that make up the observations and the actions."""
    places: dict[str, Any] = {key: [header.take(name) for name in wanted] for key, wanted in names.items()}
    if places[ACTIONS] == [None]:
        places[ACTIONS] = [header.take("action")]
    if set(places[NEXT_OBSERVATIONS]) == {None}:
        del places[NEXT_OBSERVATIONS]
    pairs = (pair for key in places for pair in zip(names[key], places[key], strict=True))
    if missing := [name for name, index in pairs if index is None]:
        raise UserError(
            f"no column is named {listed(missing)}. Its other columns are: "
            f"{listed(header.unused()) or 'none'}.\nName a column for each of the env's channels, as "
            f"`rl-lab eval RUN --record FILE.csv` does, or say which it is: +data.columns.{missing[0]}=NAME."
        )
    return places


@dataclass
class _Body:
    """What follows the header.

    lines: The line of each step.
    holes: The steps that have no values, by their place among the steps.
    skipped: The records that are holes, blank or comments, by their place among all records.
    """

    delimiter: str
    decimal: str = "."
    lines: "array[int]" = field(default_factory=lambda: array("I"))
    holes: list[int] = field(default_factory=list)
    skipped: set[int] = field(default_factory=set)


def _survey(stream: TextIO, header_line: int, delimiter: str, width: int, numeric: list[int]) -> _Body:
    """Checks each record's length: pandas would pad a short one, with its values in the wrong columns."""
    body, ragged = _Body(delimiter), None
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for record, cells in enumerate(reader):
            text, line = "".join(cells).strip(), header_line + reader.line_num
            hashed = bool(text) and cells[0].startswith("#")
            # A step that was commented out, or begins with a spreadsheet's #N/A, is no mere comment.
            if not text or (hashed and not (len(cells) >= width and any(map(NUMBER.fullmatch, cells[1:])))):
                body.skipped.add(record)
                continue
            if not hashed and "".join(cells[width:]).strip():
                ragged = ragged or (line, len(cells))
            if ragged:
                raise UserError(
                    f"line {ragged[0]:,} has {ragged[1]} cells, and the header has {width}. "
                    "Mend or remove that line."
                )
            if len(cells) < width:  # Allowed in the last line, within which a logger may be stopped.
                ragged = (line, len(cells))
            if hashed or ragged:
                body.skipped.add(record)
                body.holes.append(len(body.lines))
            elif delimiter != "," and "," in text and any("," in cells[index] for index in numeric):
                body.decimal = ","
            body.lines.append(line)
    except csv.Error as error:
        line = header_line + reader.line_num
        raise UserError(f"line {line:,} is not CSV ({error}). Check its quotes.") from None
    if len(body.lines) == len(body.holes) > 1:
        raise UserError("every row begins with #, which marks a comment. Put another column first.")
    return body


def _parse(stream: TextIO, body: _Body, header: list[str], places: dict[str, list[int]]) -> dict[str, Any]:
    count, used = len(body.lines), sorted({index for indices in places.values() for index in indices})
    require_memory(4 * count * len(used), f"its {count:,} lines")
    arrays = {}
    for key, indices in places.items():
        dtype = np.float64 if key in (TIME, NANOSECONDS, STEP, EPISODE) else np.float32
        arrays[key] = np.full((count, len(indices)), np.nan, dtype)
    rows = np.delete(np.arange(count, dtype=np.uint32), body.holes)
    if len(rows):
        frames = pd.read_csv(
            stream,
            sep=body.delimiter,
            decimal=body.decimal,
            header=None,
            usecols=used,
            dtype=dict.fromkeys(places.get(EPISODE, []), str),
            skiprows=body.skipped,
            skipinitialspace=True,
            low_memory=False,
            chunksize=CHUNK_CELLS // len(header) + 100,
        )
        for frame in frames:
            filled = rows[frame.index]
            frame.index = np.asarray(body.lines)[filled]
            for key, indices in places.items():
                columns = [_values(frame[index], key, header[index], body.decimal) for index in indices]
                with np.errstate(over="ignore"):  # What overflows is infinite, and is counted as that.
                    arrays[key][filled] = np.column_stack(columns)
    return {key: values[:, 0] if key in SCALARS else values for key, values in arrays.items()}


def _values(cells: pd.Series, key: str, name: str, decimal: str) -> np.ndarray:
    """`cells` is indexed by line. What pandas did not read as numbers may be words, dates or labels."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float)
    text = cells.fillna("").astype(str).str.strip()
    given = ~text.str.lower().isin(MISSING)
    if key == EPISODE:
        return np.where(given, pd.util.hash_array(text.to_numpy(object)), np.nan)
    if key == TIME:
        values = _seconds(text[given].str.replace(",", ".")).reindex(text.index)
        wanted = "a number or a date, or set +data.columns.time=null"
    else:
        if decimal == ",":  # Swapped, so that a number with a point is refused.
            text = text.str.translate(str.maketrans(",.", ".,"))
        values = pd.to_numeric(text.str.lower().replace(FLAG_WORDS), errors="coerce")
        wanted = "a plain number, with a point as its decimal mark, or leave it empty"
        if decimal == ",":
            wanted = "plain numbers, without both commas and points among them"
    if (wrong := given & values.isna()).any():
        line = wrong.idxmax()
        raise UserError(
            f"{printable(name)} is '{printable(str(cells[line]))}' in line {line:,}. Give {wanted}."
        )
    return values.to_numpy(float)


def _seconds(text: pd.Series) -> pd.Series:
    """Whether the day or the month comes first does not matter, since only intervals are used."""
    numbers = pd.to_numeric(text, errors="coerce")
    if numbers.notna().any():
        return numbers
    moments = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if moments.isna().any():
        moments = pd.to_datetime(text, format="mixed", utc=True, errors="coerce")
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def write_csv(file: Path, table: Table, layout: LogLayout) -> None:
    names = _column_names(layout) | {key: usual[:1] for key, usual in SCALARS.items()}
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerow(name for key in table.arrays for name in names[key])
        # Nine digits bring every float32 back exactly.
        np.savetxt(stream, np.column_stack(list(table.arrays.values())), "%.9g", ",")
