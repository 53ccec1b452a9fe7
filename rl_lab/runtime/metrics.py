"""metrics.jsonl, kept in step with the checkpoints."""

import json
import logging
import math
import os
from collections.abc import Mapping
from pathlib import Path

from rl_lab.runtime.folder import write_atomically

log = logging.getLogger(__name__)


class MetricsFile:
    """Appends rows after `step`. Later ones, which will be redone, and damaged lines are dropped."""

    def __init__(self, path: Path, step: int) -> None:
        content = path.read_bytes() if path.exists() else b""
        lines = [(line, _step_of(line)) for line in content.splitlines() if line.strip()]
        if damaged := sum(at is None for _, at in lines[:-1]):  # A kill may tear the last one.
            log.warning("%s: dropped %d damaged line(s), and kept the rest.", path, damaged)
        kept = b"".join(line + b"\n" for line, at in lines if at is not None and at <= step)
        if kept != content:
            write_atomically(path, kept.decode("utf-8-sig"))
        self._file = path.open("ab")

    def log(self, row: Mapping[str, float]) -> None:
        valid = {name: value if math.isfinite(value) else None for name, value in row.items()}
        self._file.write(json.dumps(valid).encode() + b"\n")
        self._file.flush()

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def _step_of(line: bytes) -> float | None:
    try:
        return float(json.loads(line.decode("utf-8-sig"))["step"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
