"""Finding a job's mistakes before it has a folder."""

import dataclasses
import json
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rl_lab.app.runs.job import Job
from rl_lab.app.runs.subprocesses import python
from rl_lab.core.errors import UserError


def check(job: Job, schema_only: bool = False, elsewhere: bool = False) -> None:
    """`elsewhere`: it will run on another machine, whose GPU and compiler this one may lack."""
    with job.origin.restored():
        from rl_lab.app.runs.build import rehearse
        from rl_lab.app.runs.schema import plan

        checked = plan(job.config)
        if elsewhere:
            checked = dataclasses.replace(
                checked, run=dataclasses.replace(checked.run, device="cpu", compile=False)
            )
        if not schema_only:
            rehearse(checked)


def check_all(jobs: Sequence[Job], elsewhere: bool) -> None:
    """In another process: an env that raises or crashes is one job's failure, which that job will record."""
    kinds: set[str] = set()
    waiting = []
    for job in jobs:
        kind = repr(job.config | {"seed": None, "name": None})
        waiting.append((job, kind in kinds, elsewhere))
        kinds.add(kind)
    while waiting:
        with tempfile.NamedTemporaryFile("r", encoding="utf-8") as report:
            with python(__name__, report.name, stdin=subprocess.PIPE) as child:
                try:
                    child.communicate(pickle.dumps(waiting))
                finally:
                    child.kill()
            verdicts = [json.loads(line) for line in report]
        if verdicts and verdicts[-1]:
            job = waiting[len(verdicts) - 1][0]
            raise UserError(f"In the job {' '.join(job.origin.overrides)}:\n{verdicts[-1]}")
        del waiting[: len(verdicts) + 1]


def _report(file: Path) -> None:
    """A line for each job, up to the first mistake."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with file.open("w", encoding="utf-8", buffering=1) as report:
        for arguments in pickle.load(sys.stdin.buffer):
            mistake = None
            try:
                check(*arguments)
            except UserError as error:
                mistake = str(error)
            except (Exception, SystemExit):
                pass
            print(json.dumps(mistake), file=report)
            if mistake:
                return


if __name__ == "__main__":
    _report(Path(sys.argv[1]))
