"""Submitting a sweep to Slurm, and following it there."""

import getpass
import logging
import os
import re
import shutil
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
DEFAULT_ARRAY_SIZE = 1001
"""Slurm's own, for a controller that does not say."""


def submit_and_wait(
    launcher: Launcher, sweep: Path, folders: Sequence[Path], task: Task, stop: Callable[[], bool]
) -> None:
    """The launcher's own wait ends at the first failed job, and for a killed one may never end."""
    # Where there is no sacct it would warn at every look; squeue is asked instead.
    logging.getLogger("submitit").addFilter(lambda record: "sacct" not in record.getMessage())
    size = largest_array((shutil.which("scontrol") and _ask("scontrol", "show", "config")) or "")
    parallelism = launcher.launcher["array_parallelism"] or len(folders)  # To Slurm, 0 is no limit.
    # Slurm limits each array alone, so no more of them may run together than fit into the user's limit.
    together = len(folders) if parallelism >= len(folders) else max(1, parallelism // size)
    jobs: list[str] = []
    for start in range(0, len(folders), size):
        chained = _after(jobs[-together], launcher) if len(jobs) >= together else launcher
        try:
            jobs.append(_submit(chained, sweep, folders[start : start + size], task))
        except UserError as error:
            if not jobs:
                raise
            log.warning("%s\n%d jobs are left for `rl-lab resume`.", error, len(folders) - start)
            break
        if stop() and start + size < len(folders):
            log.info("%d jobs are left for `rl-lab resume`.", len(folders) - start - size)
            break
    log.info("Submitted to Slurm as job %s. Ctrl-C stops the waiting, not the jobs.", " ".join(jobs))
    while True:
        for _ in range(QUEUE_SECONDS * 5):
            if stop():
                log.info("The jobs go on. To stop them: scancel %s", " ".join(jobs))
                return
            time.sleep(0.2)
        if not any_queued(jobs):
            return


def largest_array(config: str) -> int:
    """From what `scontrol show config` prints. A cluster turns arrays off with 0."""
    limits = re.findall(r"(?:^MaxArraySize\s*=\s*|\bmax_array_tasks=)(\d+)", config, re.MULTILINE)
    return max(1, min(map(int, limits), default=DEFAULT_ARRAY_SIZE))


def _after(job: str, launcher: Launcher) -> Launcher:
    """With its jobs held until `job` has ended, which has itself waited for any dependency of the user's."""
    parameters = (launcher.launcher["additional_parameters"] or {}) | {"dependency": f"afterany:{job}"}
    return launcher.with_settings(additional_parameters=parameters)


def _submit(launcher: Launcher, sweep: Path, folders: Sequence[Path], task: Task) -> str:
    """One array, and its id. Hydra's launcher never returns that, so it is read from submitit's files."""
    launch = launcher.prepare(sweep, folders, task)
    errors: list[Exception] = []

    def submit() -> None:
        try:
            launch()
        except Exception as error:
            errors.append(error)

    earlier = jobs_of(sweep)
    thread = threading.Thread(target=submit, daemon=True)
    thread.start()
    while True:
        thread.join(0.2)
        ended = not thread.is_alive()
        for job in jobs_of(sweep) - earlier:
            # Each job's input is put in place after sbatch, and the last one's last.
            last = f"{job}_{len(folders) - 1}" if len(folders) > 1 else job
            if ended or (sweep / SUBMITIT / last / f"{last}_submitted.pkl").exists():
                return job
        if ended:
            raise UserError(f"Slurm did not take the jobs: {errors[0]}")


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
    return _ask("squeue", "--noheader", "--all", *options)


def _ask(*command: str) -> str | None:
    """None if the controller did not answer."""
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else done.stdout
