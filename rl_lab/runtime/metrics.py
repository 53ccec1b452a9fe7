"""metrics.jsonl, kept in step with the checkpoints."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path


class MetricsFile:
    """Appends rows after `step`. Later ones, and a line torn by a kill, are dropped: they will be redone."""

    def __init__(self, path: Path, step: int) -> None:
        self._file = path.open("a+b")
        self._file.seek(0)
        kept = 0
        for line in self._file:
            if not _is_row_up_to(line, step):
                break
            kept += len(line)
        self._file.seek(kept)
        self._file.truncate()

    def log(self, row: Mapping[str, float]) -> None:
        valid = {name: value if math.isfinite(value) else None for name, value in row.items()}
        self._file.write(json.dumps(valid).encode() + b"\n")
        self._file.flush()

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def _is_row_up_to(line: bytes, step: int) -> bool:
    try:
        return line.endswith(b"\n") and json.loads(line)["step"] <= step
    except (ValueError, KeyError, TypeError):
        return False
