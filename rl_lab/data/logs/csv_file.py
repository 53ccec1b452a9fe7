"""A log as CSV: a header that names the channels, then a row a step."""

import contextlib
import csv
import gzip
import io
import itertools
import re
import zlib
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from rl_lab.core.errors import UserError
from rl_lab.core.system.machine import require_memory
from rl_lab.data.logs.header import SCALARS, Header, given_names, plain
from rl_lab.data.logs.table import Key, LogLayout, Table, listed, printable

DELIMITERS = ",;\t|"
HEADER_LINES = 50
"""The header may follow a title or comments, up to this line."""
CHUNK_CELLS = 200_000
NUMBER = re.compile(r"[-+.,]*\d[-+.,\deE]*\s*")
FLAG_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none")


def read_csv(file: Path, layout: LogLayout, given: Mapping[str, Any] | None) -> Table:
    """`given` is `data.columns`."""
    with _opened(file) as stream:
        return _read(stream, layout, given)


def read_header(file: Path, expected: list[str]) -> list[str]:
    """The cells of the line that has the most `expected` names."""
    with _opened(file) as stream:
        return _find_header(list(itertools.islice(stream, HEADER_LINES)), expected)[2]


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[TextIO]:
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig", errors="replace") as stream:
            yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"this is not a whole gzip file ({error}). Copy or compress it again.") from None


def _read(stream: TextIO, layout: LogLayout, given: Mapping[str, Any] | None) -> Table:
    head = list(itertools.islice(stream, HEADER_LINES))
    expected = [*layout[Key.OBSERVATIONS].names, *layout[Key.ACTIONS].names]
    expected += filter(None, given_names(given).values())
    header_line, delimiter, cells = _find_header(head, expected)
    header = Header(cells, "column", given)
    places = _take_channels(header, _column_names(layout))
    scalars = header.take_scalars()
    places |= {key: [index] for key, index in scalars.items()}

    numeric = [index for key in places.keys() - {Key.EPISODE, Key.TIME} for index in places[key]]
    body = _scan(stream, header_line, delimiter, len(cells), numeric)
    arrays = _parse(stream, body, cells, places)
    table = Table(arrays, np.array(body.lines), {key: cells[index] for key, index in scalars.items()})
    if "".join(head[: header_line - 1]).strip():
        table.notes.append(f"The header is taken to be line {header_line}.")
    if body.decimal == ",":
        table.notes.append("Commas in numbers are read as decimal marks.")
    header.account_for_unused(table)
    return table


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


def _column_names(layout: LogLayout) -> dict[Key, list[str]]:
    names = {key: list(columns.names) for key, columns in layout.items()}
    return names | {Key.NEXT_OBSERVATIONS: [f"next_{name}" for name in names[Key.OBSERVATIONS]]}


def _take_channels(header: Header, names: dict[Key, list[str]]) -> dict[Key, list[int]]:
    """The file's columns that make up the observations and the actions."""
    places: dict[Key, Any] = {key: [header.take(name) for name in wanted] for key, wanted in names.items()}
    if places[Key.ACTIONS] == [None]:
        places[Key.ACTIONS] = [header.take("action")]
    if set(places[Key.NEXT_OBSERVATIONS]) == {None}:
        del places[Key.NEXT_OBSERVATIONS]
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
    """Where a file's steps are.

    lines: The line in which each step ends.
    holes: The steps that have no values, by their place among the steps.
    skipped: The lines of the header and all above it, of holes and of comments, and the blank ones.
    """

    delimiter: str
    decimal: str = "."
    lines: "array[int]" = field(default_factory=lambda: array("I"))
    holes: list[int] = field(default_factory=list)
    skipped: set[int] = field(default_factory=set)


def _scan(stream: TextIO, header_line: int, delimiter: str, width: int, numeric: list[int]) -> _Body:
    """Checks each record's length: pandas would pad a short one, with its values in the wrong columns."""
    body, ragged = _Body(delimiter), None
    body.skipped.update(range(header_line + 1))
    stream.seek(0)
    below = itertools.islice(stream, header_line, None)
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line
    try:
        for cells in reader:
            first_line, line = line + 1, header_line + reader.line_num  # A quoted cell may span lines.
            text = "".join(cells).strip()
            hashed = text != "" and cells[0].startswith("#")
            # A step that was commented out, or begins with a spreadsheet's #N/A, is a hole in the log.
            was_a_step = hashed and len(cells) >= width and any(map(NUMBER.fullmatch, cells[1:]))
            if not text or (hashed and not was_a_step):
                body.skipped.update(range(first_line, line + 1))
                continue
            if not hashed and "".join(cells[width:]).strip():
                ragged = ragged or (line, len(cells))
            if ragged:
                raise UserError(
                    f"line {ragged[0]:,} has {ragged[1]} cells, and the header has {width}. "
                    "Mend or remove that line."
                )
            if (
                len(cells) < width
            ):  # Refused at the next record: a logger may be stopped within its last line.
                ragged = (line, len(cells))
            if hashed or ragged:
                body.skipped.update(range(first_line, line + 1))
                body.holes.append(len(body.lines))
            elif delimiter != "," and "," in text and any("," in cells[index] for index in numeric):
                body.decimal = ","
            body.lines.append(line)
    except csv.Error as error:
        raise UserError(f"line {line + 1:,} is not CSV ({error}). Check its quotes.") from None
    if len(body.lines) > 1 and len(body.holes) == len(body.lines):
        raise UserError("every row begins with #, which marks a comment. Put another column first.")
    return body


def _parse(stream: TextIO, body: _Body, header: list[str], places: dict[Key, list[int]]) -> dict[Key, Any]:
    count, used = len(body.lines), sorted({index for indices in places.values() for index in indices})
    require_memory(4 * count * len(used), f"its {count:,} lines")
    arrays = {}
    for key, indices in places.items():
        dtype = np.float64 if key in (Key.TIME, Key.NANOSECONDS, Key.STEP, Key.EPISODE) else np.float32
        arrays[key] = np.full((count, len(indices)), np.nan, dtype)
    for rows, text in _chunks(stream, body, CHUNK_CELLS // len(header) + 100):
        frame = pd.read_csv(
            io.StringIO(text),
            sep=body.delimiter,
            decimal=body.decimal,
            header=None,
            usecols=used,
            dtype=dict.fromkeys(places.get(Key.EPISODE, []), str),
            skipinitialspace=True,
            low_memory=False,
        )
        frame.index = np.asarray(body.lines)[rows]
        for key, indices in places.items():
            columns = [_values(frame[index], key, header[index], body.decimal) for index in indices]
            with np.errstate(over="ignore"):  # What overflows is infinite, and is counted as that.
                arrays[key][rows] = np.column_stack(columns)
    return {key: values[:, 0] if key in SCALARS else values for key, values in arrays.items()}


def _chunks(stream: TextIO, body: _Body, size: int) -> Iterator[tuple[np.ndarray, str]]:
    """Steps' rows in the table, and their text. pandas' own `skiprows` miscounts lines with quotes."""
    stream.seek(0)
    numbered, lines_read = enumerate(stream, 1), 0
    filled = np.delete(np.arange(len(body.lines), dtype=np.uint32), body.holes)
    for start in range(0, len(filled), size):
        rows = filled[start : start + size]
        lines = itertools.islice(numbered, body.lines[rows[-1]] - lines_read)
        lines_read = body.lines[rows[-1]]
        text = "".join([line for number, line in lines if number not in body.skipped])
        yield rows, text.replace("\0", "\N{REPLACEMENT CHARACTER}")  # pandas would end a number at a NUL.


def _values(cells: pd.Series, key: Key, name: str, decimal: str) -> np.ndarray:
    """`cells` is indexed by line. What pandas did not read as numbers may be words, dates or labels."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float)
    text = cells.fillna("").astype(str).str.strip()
    given = ~text.str.lower().isin(MISSING)
    if key == Key.EPISODE:
        labels = text.str.split().str.join(" ")  # Whatever kind of space they were typed with.
        return np.where(given, pd.util.hash_array(labels.to_numpy(object)), np.nan)
    if key == Key.TIME:
        values = _seconds(text[given].str.replace(",", ".")).reindex(text.index)
        wanted = "a number or a date, or set +data.columns.time=null"
    else:
        if decimal == ",":  # Swapped, so that a number with a point is refused.
            text = text.str.translate(str.maketrans(",.", ".,"))
        text = text.str.replace("\N{MINUS SIGN}", "-")  # As some locales' spreadsheets write it.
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
    names = _column_names(layout) | {key: [usual[0]] for key, usual in SCALARS.items()}
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerow(name for key in table.arrays for name in names[key])
        # Nine digits bring every float32 back exactly.
        np.savetxt(stream, np.column_stack(list(table.arrays.values())), "%.9g", ",")
