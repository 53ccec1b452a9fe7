"""Keeping result.json current while a run trains."""

import contextlib
import os
import time
import traceback
from pathlib import Path

from rl_lab.app.hydra.variables import scrub
from rl_lab.app.runs.origin import Origin
from rl_lab.core.errors import UserError
from rl_lab.results.runs import read_run
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.folder import (
    BLANK_RESULT,
    DISK_FULL,
    RESULT,
    unwritable,
    write_record,
)
from rl_lab.runtime.loop import Training
from rl_lab.runtime.provenance import provenance

INTERVAL_SECONDS = 2.0
"""The least time between two updates while training."""


class ResultFile:
    """`values` goes on from what the run's earlier segments left."""

    def __init__(self, folder: Path, origin: Origin) -> None:
        self.folder, self._variables = folder, origin.environment | origin.values
        earlier = read_run(folder).result
        self.values = BLANK_RESULT | earlier | provenance()
        self.values |= {
            "pid": os.getpid(),
            "saved_step": earlier.get("saved_step", 0),
            "segments": earlier.get("segments", 0) + 1,
        }
        self._followed: tuple[Training, Checkpoints] | None = None
        self._written_at = time.monotonic()

    def follow(self, training: Training, checkpoints: Checkpoints) -> None:
        """From now on, each write says how far these have got."""
        self._followed = training, checkpoints

    def write(self, status: str, error: str | None = None) -> None:
        if error:  # Reports and W&B show it.
            error = scrub(error, self._variables)
        self.values |= {"status": status, "error": error}
        if self._followed:
            training, checkpoints = self._followed
            self.values |= {
                "step": training.step,
                "saved_step": checkpoints.saved_step,
                "compile": training.agent.parts.compiler.enabled,  # It is turned off if it fails.
                "eval_return": training.eval_return,
                "wall_seconds": training.seconds,
                "cpu_seconds": training.cpu_seconds,
            }
        write_record(self.folder / RESULT, self.values)
        self._written_at = time.monotonic()

    def refresh(self) -> None:
        if time.monotonic() - self._written_at > INTERVAL_SECONDS:
            self.write("running")

    def write_failure(self, error: BaseException) -> None:
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            error = unwritable(self.folder, error)
        message = str(error) if isinstance(error, UserError) else "".join(traceback.format_exception(error))
        with contextlib.suppress(OSError):  # On a full disk the run is left dead, which resumes alike.
            self.write("failed", message)
