"""Finding the runs below a folder, and the state that each is in."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import CONFIG, ORIGIN, RESULT, is_locked, read_config, read_record

State = Literal["pending", "running", "finished", "interrupted", "failed", "dead", "unreadable"]
RECORDED_STATES = ("running", "finished", "interrupted", "failed")


@dataclass(frozen=True)
class Run:
    """A run as it stood when it was read.

    state: The `status` in result.json, or else `pending` for a job that never started, `dead` for one that
        says it is running though no process works on it, `unreadable` if the file is damaged.
    result: What result.json holds. It is empty when pending, and has only `error` when unreadable.
    """

    folder: Path
    state: State
    result: dict[str, Any]

    def config(self) -> dict[str, Any]:
        """Raises UserError if it cannot be read."""
        return read_config(self.folder)


def find_runs(root: Path) -> list[Run]:
    """Every run at or below `root`, in another run's folder too, in the order of their paths."""
    if not root.is_dir():
        raise UserError(f"{root}: there is no such folder.")
    folders = []
    for folder, children, files in os.walk(root):
        if len({CONFIG, ORIGIN, RESULT}.intersection(files)) > 1:  # One may be missing.
            folders.append(Path(folder))
            children[:] = set(children) - {"wandb", "kept"}  # They hold copies of runs' files.
        children[:] = [name for name in children if not name.startswith(".")]
    return [read_run(folder) for folder in sorted(folders)]


def read_run(folder: Path) -> Run:
    try:
        result = read_record(folder / RESULT)
        if result.get("status") == "running" and not is_locked(folder):
            result = read_record(folder / RESULT)  # It may have ended since the first reading.
            if result.get("status") == "running":
                return Run(folder, "dead", result)
        if result and result.get("status") not in RECORDED_STATES:
            raise UserError(f"{folder / RESULT} has no valid status.")
    except UserError as error:
        return Run(folder, "unreadable", {"error": str(error)})
    return Run(folder, result.get("status", "pending"), result)
