"""A grid: every job is composed, checked and given its folder before the first one starts."""

import dataclasses
import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from rl_lab.app.hydra.composer import Composer, sweeper_params
from rl_lab.app.naming import job_names
from rl_lab.app.runs.job import Job, say_drift
from rl_lab.app.runs.origin import Origin, by_key
from rl_lab.app.runs.preflight import check_all
from rl_lab.app.sweeps.sweep import MAX_JOBS, Sweep, masters_by_option, open_sweep
from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import read_config


def start(composer: Composer, master: DictConfig, overrides: Sequence[str]) -> Path:
    """Every combination of the swept values."""
    grid = _grid(composer, master, overrides)
    sweep = open_sweep(composer, master)
    jobs = _compose(composer, sweep, grid, master)
    _refuse_shared_folders(jobs)
    jobs = _beside_earlier_runs(composer, sweep, jobs, master)
    check_all(jobs, elsewhere=sweep.launcher.on_slurm)
    with sweep.underway():
        sweep.save()
        for job in jobs:
            job.write(sweep.store)
        sweep.finish([job.folder for job in jobs])
    return sweep.folder


def _grid(composer: Composer, master: DictConfig, overrides: Sequence[str]) -> list[list[str]]:
    """Each job's overrides. A swept option, as in `experiment=a,b`, may bring a sweep of its own."""
    masters = masters_by_option(composer, master, overrides, "params")
    if all(sweeper_params(own) == sweeper_params(master) for _, own in masters):
        return composer.grid([*sweeper_params(master), *overrides], MAX_JOBS)
    grid: list[list[str]] = []
    for picked, own in masters:
        grid += composer.grid([*sweeper_params(own), *overrides, *picked], MAX_JOBS)
        if len(grid) > MAX_JOBS:
            raise UserError(f"{' '.join(picked)} takes the sweep past {MAX_JOBS:,} jobs. Run it by itself.")
    return grid


def _compose(composer: Composer, sweep: Sweep, grid: list[list[str]], master: DictConfig) -> list[Job]:
    names, alike = job_names(grid), defaultdict(list)
    for number, overrides in enumerate(grid):
        seeded = any(line.startswith("seed=") for line in overrides)
        alike[seeded, *(line for line in overrides if not line.startswith("seed="))].append(number)
    jobs = {}
    for numbers in alike.values():
        composed = composer.compose(grid[numbers[0]])
        OmegaConf.copy_cache(master, composed)  # One ${now:...} for all.
        for number in numbers:
            composer.reseed(composed, grid[number])
            jobs[number] = sweep.job(composer, composed, number, names[number])
    return [jobs[number] for number in sorted(jobs)]


def _refuse_shared_folders(jobs: list[Job]) -> None:
    taken: set[Path] = set()
    for job in jobs:
        if job.folder in taken:
            raise UserError(
                f"Two jobs would share {job.folder}. Drop the repeated value, or set hydra.sweep.subdir."
            )
        taken.add(job.folder)


def _beside_earlier_runs(composer: Composer, sweep: Sweep, jobs: list[Job], master: DictConfig) -> list[Job]:
    """A sweep may gain values in its folder, but not change. A job is known by its config, not its name."""
    runs = [run.folder for run in sweep.runs()]
    asked = {_identity(job.config): job for job in jobs}
    today = {run: asked.get(_identity(read_config(run))) for run in runs}
    others = [run for run in runs if today[run] is None]
    grid = _as_asked_now(others, runs, jobs)
    today |= zip(others, _compose(composer, sweep, grid, master), strict=True)

    known, templates, drift = defaultdict(list), {}, []
    for run, recomposed in today.items():
        assert recomposed
        drift += recomposed.refuse_changes(run, sweep.folder if sweep.record else None)
        known[_identity(recomposed.config)].append(run)
        templates[_identity(recomposed.origin.choices)] = run, recomposed
    if drift:
        say_drift(sweep.folder, list(dict.fromkeys(drift)))

    taken = {str(folder).lower() for folder in runs}
    placed = []
    for job in jobs:
        if same := known[_identity(job.config)]:
            same.remove(run := job.folder if job.folder in same else same[0])
            placed.append(Job.stored(run))
            continue
        if template := templates.get(_identity(job.origin.choices)):
            job = job.like(*template)  # A new seed takes the stored defaults of the earlier ones.
        while str(job.folder).lower() in taken:
            suffix = hashlib.sha256(_identity(job.config).encode()).hexdigest()[:8]
            job = dataclasses.replace(job, folder=job.folder.with_name(f"{job.folder.name}-{suffix}"))
        placed.append(job.in_folder())
    return placed


def _as_asked_now(chosen: list[Path], runs: list[Path], jobs: list[Job]) -> list[list[str]]:
    """The overrides that each chosen run would have, were its swept values in today's command."""
    earlier = {run: by_key(Origin.read(run).overrides) for run in runs}
    now = [by_key(job.origin.overrides) for job in jobs]
    swept = {"seed", *_varied(list(earlier.values())), *_varied(now)}
    fixed = [line for key, line in now[0].items() if key not in swept]
    return [[*fixed, *(line for key, line in earlier[run].items() if key in swept)] for run in chosen]


def _varied(jobs: list[dict[str, str]]) -> set[str]:
    return {key for key in set().union(*jobs) if len({job.get(key) for job in jobs}) > 1}


def _identity(config: object) -> str:
    """Equal for equal values, whatever the order of keys, and for 1 and 1.0."""

    def plain(value: object) -> object:
        if isinstance(value, dict):
            return sorted([str(key), plain(item)] for key, item in value.items())
        if isinstance(value, list):
            return [plain(item) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return json.dumps(plain(config), default=str)
