"""Submitting a sweep to Slurm, and following it there."""

import getpass
import logging
import os
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from rl_lab.app.hydra.launchers import SUBMITIT, Launcher, Task
from rl_lab.core.errors import UserError

log = logging.getLogger(__name__)

QUEUE_SECONDS = 10
"""Between two looks at Slurm's queue."""


def submit_and_wait(
    launcher: Launcher, sweep: Path, folders: Sequence[Path], task: Task, stop: Callable[[], bool]
) -> None:
    """The launcher's own wait ends at the first failed job, and for a killed one may never end."""
    launch = launcher.prepare(sweep, folders, task)
    errors: list[Exception] = []

    def submit() -> None:
        try:
            launch()
        except Exception as error:
            errors.append(error)

    # Where there is no sacct it would warn at every look; squeue is asked instead.
    logging.getLogger("submitit").addFilter(lambda record: "sacct" not in record.getMessage())
    earlier = jobs_of(sweep)
    thread = threading.Thread(target=submit, daemon=True)
    thread.start()
    while thread.is_alive() and not jobs_of(sweep) - earlier:
        thread.join(0.2)
    if not (jobs := jobs_of(sweep) - earlier):
        raise UserError(f"Slurm did not take the jobs: {errors[0]}")
    log.info("Submitted to Slurm as job %s. Ctrl-C stops the waiting, not the jobs.", " ".join(jobs))
    while True:
        for _ in range(QUEUE_SECONDS * 5):
            if stop():
                log.info("The jobs go on. To stop them: scancel %s", " ".join(jobs))
                return
            time.sleep(0.2)
        if not any_queued(jobs):
            return


def jobs_of(sweep: Path) -> set[str]:
    """The ids of all that was ever submitted for this sweep."""
    return {file.name.partition("_")[0] for file in (sweep / SUBMITIT).glob("[0-9]*/*_submission.sh")}


def any_queued(jobs: Collection[str]) -> bool:
    """Whether any of these jobs or arrays is waiting or running. Unlike sacct, squeue is on every cluster."""
    listed = _squeue("--user", getpass.getuser(), "--format=%F")
    return listed is None or not set(listed.split()).isdisjoint(jobs)


def is_preempted() -> bool:
    """Whether this job is in the grace time that Slurm gives before it takes the node away."""
    when = _squeue("--jobs", _own_job(), "--states=RUNNING", "--Format=PreemptTime") or ""
    return when.strip()[:1].isdigit()


def _own_job() -> str:
    if "SLURM_ARRAY_JOB_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ["SLURM_JOB_ID"]


def _squeue(*options: str) -> str | None:
    """None if the controller did not answer."""
    done = subprocess.run(["squeue", "--noheader", "--all", *options], capture_output=True, text=True)
    return None if done.returncode else done.stdout
