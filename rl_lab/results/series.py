"""Any logged metric through a run, against steps or either clock."""

import functools
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rl_lab.results.records import SECONDS, Record, is_finite
from rl_lab.runtime.folder import METRICS

STEP, CPU_SECONDS = "step", "time/cpu_seconds"
MAX_POINTS = 100

Rows = Sequence[dict[str, Any]]


def read_series(run: Record, keys: Iterable[str]) -> dict[str, Rows]:
    """For each key, evenly spaced rows in which it is a number. Logs can be long, so no more are parsed."""
    lines = _lines(run)
    series: dict[str, Rows] = {}
    parsed = functools.cache(_parsed)  # One row holds many of the keys.
    for key in keys:
        wanted = json.dumps(key).encode()
        having = [line for line in lines if wanted in line]
        rows = (parsed(having[index]) for index in thinned(len(having)))
        by_step = {row[STEP]: row for row in rows if is_finite(row.get(key))}
        series[key] = [by_step[step] for step in sorted(by_step)]
    return series


def logged_keys(run: Record) -> set[str]:
    return {key for line in _lines(run) for key, value in _parsed(line).items() if is_finite(value)}


def values(run: Record, rows: Rows, key: str) -> np.ndarray:
    """NaN where it is not known. CPU time that was not logged is the run's total, spread as its wall time."""
    found = np.array([row[key] if is_finite(row.get(key)) else math.nan for row in rows], float)
    cpu, wall = run.result.get("cpu_seconds"), run.result.get("wall_seconds")
    if key == CPU_SECONDS and is_finite(cpu) and is_finite(wall) and cpu and wall:
        return np.where(np.isnan(found), values(run, rows, SECONDS) * cpu / wall, found)
    return found


def thinned(count: int, limit: int = MAX_POINTS) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def _lines(run: Record) -> list[bytes]:
    try:
        return (run.folder / METRICS).read_bytes().split(b"\n")[:-1]  # The last is still being written.
    except OSError:
        return []


def _parsed(line: bytes) -> dict[str, Any]:
    """Empty if it is damaged."""
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) and is_finite(row.get(STEP)) else {}
