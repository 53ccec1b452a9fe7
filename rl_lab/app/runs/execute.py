"""Training the run in a folder, from wherever it has got to."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rl_lab.app.console import farewell
from rl_lab.app.runs.build import Workload
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.segment import Segment
from rl_lab.app.runs.stored import (
    refuse_restart,
    reopen_if_damaged,
)
from rl_lab.core.seeding import GlobalStreams
from rl_lab.core.system.signals import Interruption
from rl_lab.results.runs import read_run
from rl_lab.runtime.folder import (
    LOG,
    claimed,
)


def execute_here(folder: Path, workload: Workload | None = None) -> float | None:
    """Train in this process, which saves on a signal, and say how it ended."""
    reopen_if_damaged(folder)
    with Interruption() as interruption:
        with Origin.read(folder).restored():
            execute(folder, lambda: bool(interruption), workload=workload)
        run = read_run(folder)
        print(farewell(run), flush=True)
    return run.result["eval_return"]


def execute(
    folder: Path,
    stop: Callable[[], bool],
    parallel_jobs: int = 1,
    shared_terminal: bool = False,
    workload: Workload | None = None,
) -> None:
    """Train until the end or until `stop()`. Whatever is raised is in result.json too.

    Call it inside the run's `Origin.restored()`. `workload` is from a dry run that was already made.
    """
    if read_run(folder).state == "finished":
        return
    with claimed(folder):
        if (run := read_run(folder)).state != "finished":
            refuse_restart(folder, run.result)
            with _log_file(folder), GlobalStreams().undisturbed():
                Segment(folder, stop, parallel_jobs, shared_terminal).run(workload)


@contextlib.contextmanager
def _log_file(folder: Path) -> Iterator[None]:
    handler: Any = logging.FileHandler(folder / LOG, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    handler.handleError = lambda record: None  # A full disk is reported once, by the run.
    logger = logging.getLogger("rl_lab")
    # Python prints warnings only while there is no handler, so the file would hide them from a script.
    added: list[Any] = [handler] if logger.hasHandlers() else [handler, logging.lastResort]
    for each in added:
        logger.addHandler(each)
    try:
        yield
    finally:
        for each in added:
            logger.removeHandler(each)
        with contextlib.suppress(OSError):
            handler.close()
