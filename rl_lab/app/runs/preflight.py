"""Finding a job's mistakes before it has a folder."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rl_lab.app.runs.job import Job, is_real
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.stored import refuse_restart
from rl_lab.app.runs.subprocesses import answers
from rl_lab.core.errors import UserError, memory_explained
from rl_lab.results.runs import read_run

if TYPE_CHECKING:
    from rl_lab.agents.base import Agent
    from rl_lab.app.runs.build import Workload
    from rl_lab.envs.codec import Codec

NOT_ON_SLURM = "env.real=true: the device is on this machine, not on Slurm's nodes. Use hydra/launcher=basic."


def check(job: Job, schema_only: bool = False, elsewhere: bool = False) -> "Workload | None":
    """Check the config, then build an env and an agent from it.

    elsewhere: It will run on another machine, whose GPU this one may lack.
    """
    with job.origin.restored(), memory_explained():
        from rl_lab.app.runs.build import dry_run
        from rl_lab.app.runs.device import check_unopened
        from rl_lab.app.runs.filming import require_filmable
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
        if checked.env.real:
            if elsewhere:
                raise UserError(NOT_ON_SLURM)
            check_unopened(checked, is_new=not job.origin.run)
            return None

        def check_new_run(agent: "Agent", codec: "Codec") -> None:
            refuse_unused_std(checked, codec.spec())
            require_filmable(agent, codec, config)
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
    if schema_only or is_real(job.config):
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
        waiting.append((job, kind in kinds))
        kinds.add(kind)
    while waiting:
        verdicts = answers(
            partial(_mistakes, waiting, extension, elsewhere), variables_of(waiting[0][0].origin)
        )
        if verdicts and verdicts[-1]:
            job = waiting[len(verdicts) - 1][0]
            raise UserError(f"In the job {' '.join(job.origin.overrides)}:\n{verdicts[-1]}")
        if extension and len(verdicts) < len(waiting):
            raise UserError(f"{waiting[len(verdicts)][0].folder} crashes when it is built again.")
        del waiting[: len(verdicts) + 1]


def variables_of(origin: Origin) -> dict[str, str]:
    """Those that its process needs before any library is imported."""
    return origin.environment if origin.environment and origin.trusted else {}


def _mistakes(jobs: Sequence[tuple[Job, bool]], extension: bool, elsewhere: bool) -> Iterator[str | None]:
    """None for each sound job, up to the first mistake."""
    for job, schema_only in jobs:
        mistake = None
        try:
            (check_extension if extension else check)(job, schema_only, elsewhere)
        except UserError as error:
            mistake = str(error)
        except (Exception, SystemExit) as error:
            mistake = f"It cannot be built again: {error!r}" if extension else None
        yield mistake
        if mistake:
            return
