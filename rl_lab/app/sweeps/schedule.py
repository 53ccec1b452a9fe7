"""How many of a sweep's jobs run at once on this machine, and in which order."""

import contextlib
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rl_lab.app.runs.job import Job
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.preflight import variables_of
from rl_lab.app.runs.subprocesses import answers
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten
from rl_lab.runtime.folder import read_config

log = logging.getLogger(__name__)

COMPILER_BYTES = 2**29
"""What tracing, Inductor and the C++ compiler add to a job."""


class Room(NamedTuple):
    """How many jobs like one fit on this machine together."""

    by_cores: int
    by_memory: int
    auto_threads: int | None
    """What `threads=auto` comes to, if that is more than one."""


def by_shape(folders: Sequence[Path]) -> list[list[Path]]:
    """Jobs that differ only in their seed and in fractions, such as rates, share their compiled graphs."""
    shapes = defaultdict(list)
    for folder in folders:
        config = {}
        with contextlib.suppress(UserError):  # The job will fail on its config, and say why.
            config = flatten(read_config(folder))
        sizes = {
            key: value
            for key, value in config.items()
            if key not in ("seed", "name") and (not isinstance(value, float) or value.is_integer())
        }
        shapes[repr(sizes)].append(folder)
    return list(shapes.values())


def in_turns(shapes: list[list[Path]]) -> list[Path]:
    """One job of each shape first. While it compiles, the other cores then have other work than waiting."""
    return [folder for turn in itertools.zip_longest(*shapes) for folder in turn if folder]


def jobs_at_once(shapes: list[list[Path]], wanted: int, chosen: bool, stop: Callable[[], bool]) -> int:
    """At most `wanted`. A number that the user has `chosen` is lowered only if it would change results."""
    count, reason = wanted, ""
    for room in measure([jobs[0] for jobs in shapes], stop):
        if room.by_cores < count and room.auto_threads:
            count = room.by_cores
            reason = f"a job takes {room.auto_threads} threads, as it would alone (threads=1 runs more)"
        if room.by_cores < count and not chosen:
            count, reason = room.by_cores, "the cores allow no more"
        if room.by_memory < count and not chosen:
            count, reason = room.by_memory, "the free memory allows no more (hydra.launcher.n_jobs overrules)"
    if reason:
        log.info("Running %d at once, since %s.", count, reason)
    return count


def suggest_parallel(folders: Sequence[Path], stop: Callable[[], bool]) -> None:
    for room in measure(folders[:1], stop):
        if (count := min(room.by_cores, room.by_memory, len(folders))) > 1:
            log.info("They run one after another. With hydra/launcher=joblib, %d would run at once.", count)


def measure(folders: Sequence[Path], stop: Callable[[], bool]) -> list[Room]:
    """By a dry run in another process. A job that fails in it is left out, and will fail by itself."""
    rooms, waiting = [], list(folders)
    while waiting and not stop():
        variables = {}
        with contextlib.suppress(UserError):
            variables = variables_of(Origin.read(waiting[0]))
        found = answers(partial(_rooms, waiting), variables)
        rooms += [Room(*room) for room in found if room]
        del waiting[: len(found) + 1]  # The first job without an answer crashed the process.
    return rooms


def _rooms(folders: Sequence[Path]) -> Iterator[Room | None]:
    logging.disable()  # The job itself will log the same lines.
    for folder in folders:
        try:
            yield _room(Job.stored(folder))
        except (Exception, SystemExit):
            yield None


def _room(job: Job) -> Room:
    with job.origin.restored():
        import psutil

        from rl_lab.app.runs.build import choose_execution, dry_run
        from rl_lab.app.runs.schema import plan
        from rl_lab.core.system import machine
        from rl_lab.envs.build import build_eval_env

        checked = plan(job.buildable_config())
        with machine.memory_required() as buffers:
            execution = choose_execution(checked, dry_run(checked), resumed=bool(job.origin.run))
        with machine.memory_required() as simulation:
            (env := build_eval_env(checked.make_env, checked.env)).close()
    threads, workers = execution.threads, checked.env.workers
    num_envs = checked.env.num_envs + checked.run.eval.episodes
    processes = (1 + workers) * psutil.Process().memory_info().rss
    memory = processes + sum(buffers) + sum(simulation) * num_envs // env.num_envs
    if execution.compile:
        memory += COMPILER_BYTES
    return Room(
        by_cores=max(1, machine.core_share() // max(threads, workers)),
        by_memory=max(1, machine.free_memory() // memory),
        auto_threads=threads if checked.run.threads == "auto" and threads > 1 else None,
    )
