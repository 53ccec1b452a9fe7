"""Format 2's logs, which were checked less and read by fewer names."""

import contextlib
import itertools
import re
import zipfile
from pathlib import Path

from rl_lab.core.errors import UserError
from rl_lab.data.logs.header import SCALARS, Header, plain
from rl_lab.runtime.upgrade.common import Node

KNOWN_NAMES = {
    "reward": ("reward", "rewards"),
    "terminated": ("terminated", "termination", "terminations", "terminal", "terminals"),
    "truncated": ("truncated", "truncation", "truncations", "timeout", "timeouts"),
    "episode": ("episode", "episodes", "episode id"),
    "time": ("time", "timestamp", "time s", "t"),
    "step": ("step",),
}


def upgrade(data: Node, run: Path) -> None:
    """Add the keys under which its log is read, and learnt from, as it was."""
    if not isinstance(data.get("path"), str):
        return
    data |= {"strict": False, "cloning": 0.0}
    # What is wrong with the log is said when the run reads it.
    with contextlib.suppress(OSError, zipfile.BadZipFile, UserError):
        if columns := _columns_as_read(run / "kept/log" / Path(data["path"]).name):
            data["columns"] = columns


def _columns_as_read(file: Path) -> dict[str, str | None]:
    """The column that format 2 took for each key, where another would be found today."""
    names, *rows = _first_rows(file)
    spelled = {plain(name): name for name in names}
    then = {
        key: next((spelled[name] for name in known if name in spelled), None)
        for key, known in KNOWN_NAMES.items()
    }
    if any(f"next {name}" in spelled for name in spelled):  # With next observations, no clock was read.
        then["time"] = then["step"] = None
    elif then["time"]:
        then["step"] = None
    if then["episode"] and len(rows) > 1 and not rows[1][names.index(then["episode"])]:
        then["episode"] = None  # A label on each episode's first row alone marked nothing.
    found = Header(names, "column", None).take_scalars()
    now = {SCALARS[key][0]: names[index] for key, index in found.items()}
    return {key: then.get(key) for key, name in now.items() if name != then.get(key)}


def _first_rows(file: Path) -> list[list[str]]:
    """The names of its columns or arrays, and then the cells of a CSV's first rows."""
    if file.suffix.lower() == ".npz":
        with zipfile.ZipFile(file) as archive:
            return [[name.removesuffix(".npy") for name in archive.namelist()]]
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = list(itertools.islice(stream, 60))
    headers = [(line, mark) for line in lines if re.search("action", line, re.IGNORECASE) for mark in ",;\t|"]
    if not headers:
        return [[]]
    header, delimiter = max(headers, key=lambda pair: pair[0].count(pair[1]))
    rows = [[cell.strip(' "\n') for cell in line.split(delimiter)] for line in lines[lines.index(header) :]]
    return [row for row in rows if len(row) >= len(rows[0])]
