"""Finding a job's mistakes before it has a folder."""

import contextlib
import json
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rl_lab.app.runs.job import Job
from rl_lab.app.runs.stored import refuse_restart
from rl_lab.app.runs.subprocesses import python
from rl_lab.core.errors import UserError, memory_explained
from rl_lab.results.runs import read_run

if TYPE_CHECKING:
    from rl_lab.agents.base import Agent
    from rl_lab.app.runs.build import Workload
    from rl_lab.envs.codec import Codec


def check(job: Job, schema_only: bool = False, elsewhere: bool = False) -> "Workload | None":
    """Check the config, then build an env and an agent from it.

    elsewhere: It will run on another machine, whose GPU this one may lack.
    """
    with job.origin.restored(), memory_explained():
        from rl_lab.app.runs.build import dry_run
        from rl_lab.app.runs.schema import plan
        from rl_lab.app.runs.transfer.init import warm_start
        from rl_lab.app.runs.transfer.teacher import give_teacher
        from rl_lab.app.runs.unused import refuse_unused, refuse_unused_std
        from rl_lab.runtime.execution import require_device

        config = job.buildable_config()
        checked = plan(config)
        if not job.origin.run:
            refuse_unused(checked, config)
        if not elsewhere:
            require_device(checked.run.device)

        def check_new_run(agent: "Agent", codec: "Codec") -> None:
            refuse_unused_std(checked, codec.spec())
            if checked.run.init:
                warm_start(agent, codec, checked.run)
            if checked.run.teacher:
                give_teacher(agent, codec, job.assets["teacher"].folder, job.config["teacher"])

        workload = None if schema_only else dry_run(checked, None if job.origin.run else check_new_run)
    if workload and workload.unsaved_state and not job.origin.run:  # A stored run still opens.
        raise UserError(workload.unsaved_state)
    return workload


def check_extension(job: Job, schema_only: bool = False, elsewhere: bool = False) -> None:
    """A run that is given other `steps` must build, and take its checkpoint, before its folder is touched."""
    from rl_lab.app.runs.build import assemble, restore
    from rl_lab.app.runs.schema import plan
    from rl_lab.app.runs.transfer.teacher import give_teacher
    from rl_lab.core.seeding import GlobalStreams
    from rl_lab.runtime.checkpoints import Checkpoints
    from rl_lab.runtime.execution import Execution

    refuse_restart(job.folder, read_run(job.folder).result)
    check(job, True, elsewhere)
    saved = Checkpoints(job.folder).load_latest()
    if schema_only:
        return
    with job.origin.restored(), memory_explained(), GlobalStreams().undisturbed():
        checked = plan(job.buildable_config())
        with contextlib.closing(assemble(checked, Execution("cpu", "float32", False, 1))) as training:
            if checked.run.teacher:
                give_teacher(training.agent, training.env.codec, Path(checked.run.teacher))
            if saved:
                restore(training, saved)


def check_all(jobs: Sequence[Job], elsewhere: bool, extension: bool = False) -> None:
    """In another process: an env that raises or crashes is one job's failure, which that job will record.

    Under an `extension` it is refused instead, or a finished run would lose its place in reports.
    """
    kinds: set[str] = set()
    waiting = []
    for job in jobs:
        kind = repr(job.config | {"seed": None, "name": None})
        waiting.append((job, extension, kind in kinds, elsewhere))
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
        if extension and len(verdicts) < len(waiting):
            raise UserError(f"{waiting[len(verdicts)][0].folder} crashes when it is built again.")
        del waiting[: len(verdicts) + 1]


def _report(file: Path) -> None:
    """A line for each job, up to the first mistake."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with file.open("w", encoding="utf-8", buffering=1) as report:
        for job, extension, *options in pickle.load(sys.stdin.buffer):
            mistake = None
            try:
                (check_extension if extension else check)(job, *options)
            except UserError as error:
                mistake = str(error)
            except (Exception, SystemExit) as error:
                mistake = f"It cannot be built again: {error!r}" if extension else None
            print(json.dumps(mistake), file=report)
            if mistake:
                return


if __name__ == "__main__":
    _report(Path(sys.argv[1]))
