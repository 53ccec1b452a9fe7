"""A grid: every job is composed, checked and given its folder before the first one starts."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from rl_lab.app.hydra.composer import Composer, sweeper_params
from rl_lab.app.naming import job_names
from rl_lab.app.runs.job import Job, refuse_differences
from rl_lab.app.runs.preflight import check_all
from rl_lab.app.sweeps.sweep import MAX_JOBS, Sweep, open_sweep
from rl_lab.core.errors import UserError
from rl_lab.results.runs import find_runs


def start(composer: Composer, master: DictConfig, overrides: Sequence[str]) -> Path:
    """Every combination of the swept values."""
    grid = composer.grid([*sweeper_params(master), *overrides], MAX_JOBS)
    sweep = open_sweep(composer, master)
    jobs = _jobs(composer, sweep, grid, master)
    _refuse_clashes(sweep, jobs)
    check_all(jobs, elsewhere=sweep.launcher.on_slurm)
    with sweep.underway():
        for job in jobs:
            job.write()
        sweep.save()
        sweep.finish([job.folder for job in jobs])
    return sweep.folder


def _jobs(composer: Composer, sweep: Sweep, grid: list[list[str]], master: DictConfig) -> list[Job]:
    names, alike = job_names(grid), defaultdict(list)
    for number, overrides in enumerate(grid):
        alike[tuple(line for line in overrides if not line.startswith("seed="))].append(number)
    jobs = {}
    for numbers in alike.values():
        composed = composer.compose(grid[numbers[0]])
        OmegaConf.copy_cache(master, composed)  # One ${now:...} for all.
        for number in numbers:
            composer.reseed(composed, grid[number])
            jobs[number] = sweep.job(composer, composed, number, names[number])
    return [jobs[number] for number in sorted(jobs)]


def _refuse_clashes(sweep: Sweep, jobs: list[Job]) -> None:
    """A sweep may grow in its folder, but not change."""
    taken: set[Path] = set()
    for job in jobs:
        if job.folder in taken:
            raise UserError(
                f"Two jobs would share {job.folder}. Drop the repeated value, or set hydra.sweep.subdir."
            )
        taken.add(job.folder)
        job.refuse_other_run()
    for run in find_runs(sweep.folder) if sweep.folder.is_dir() else ():
        if run.folder not in taken:
            refuse_differences(run.folder, run.config(), jobs[0].config)
            raise UserError(f"{run.folder} is not a job of this sweep. Use another folder.")
