"""The two things that are asked of Slurm directly."""

import getpass
import os
import subprocess
from collections.abc import Collection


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
