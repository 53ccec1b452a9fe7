"""A hyperparameter search with Hydra's Optuna sweeper, whose trials are the jobs of a sweep."""

import contextlib
import dataclasses
import logging
import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from omegaconf import DictConfig
from optuna.trial import TrialState

from rl_lab.app.console import command
from rl_lab.app.hydra.composer import Composer, escape, sweeper_params
from rl_lab.app.hydra.optuna_sweeper import run_sweeper, search_space
from rl_lab.app.runs.job import Job, refuse_differences
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.preflight import check_all
from rl_lab.app.sweeps.sweep import MAX_JOBS, Sweep, open_sweep
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten
from rl_lab.results.runs import Run, find_runs, read_run
from rl_lab.runtime.folder import as_yaml, write_atomically

log = logging.getLogger(__name__)

STUDY, BEST = "study.db", "best.yaml"


class _Unfinished(Exception):
    """A trial has no outcome yet, so the study must not be told of one."""


def start(
    composer: Composer, master: DictConfig, overrides: Sequence[str], sweep: Sweep | None = None
) -> Path:
    """Finish the trials that were under way, then run new ones until there are `n_trials`."""
    sweep, settings = sweep or open_sweep(composer, master), master.hydra.sweeper
    for key in ("n_trials", "n_jobs"):
        if not 1 <= settings[key] <= MAX_JOBS:
            raise UserError(f"hydra.sweeper.{key}={settings[key]}: give a number from 1 to {MAX_JOBS:,}.")
    if not isinstance(settings.direction, str) and not hasattr(settings.direction, "name"):
        raise UserError("hydra.sweeper.direction: a run has one objective, its return. Give maximize.")
    trials = _Trials(
        composer, sweep, [o.input_line or "" for o in composer.parse(overrides) if o.is_hydra_override()]
    )
    arguments = [override for override in overrides if override not in trials.hydra_overrides]
    space, fixed = search_space(composer, [*sweeper_params(master), *arguments])
    probes = [trials.job(probe, 0) for probe in _probes(space, fixed)]
    # As text, since that is what JSON keeps unchanged.
    summary = {key: str(value) for key, value in [*flatten(probes[0].config).items(), *space.items()]}
    if sweep.folder.is_dir() and (find_runs(sweep.folder) or "search" in sweep.record):
        refuse_differences(sweep.folder, sweep.record.get("search", {}).get("summary", {}), summary)
    check_all(probes, elsewhere=sweep.launcher.on_slurm)
    with sweep.underway():
        origin = dataclasses.replace(probes[0].origin, overrides=list(overrides))
        sweep.save(
            search={"config_name": composer.config_name, **dataclasses.asdict(origin), "summary": summary}
        )
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(_Unfinished):
            _search(trials, master, arguments)
        _write_best(sweep.folder, _direction(master))
    return sweep.folder


def _probes(space: dict[str, Any], fixed: dict[str, Any]) -> Iterator[list[str]]:
    """Each choice, and each end of each range, one key at a time."""
    if not space:
        raise UserError(
            "A search needs something to search. Add search=ALGORITHM, or KEY='interval(LOW,HIGH)'."
        )
    values = {key: getattr(span, "choices", None) or (span.low, span.high) for key, span in space.items()}
    first = {key: options[0] for key, options in values.items()} | fixed
    for change in [{}, *({key: value} for key, options in values.items() for value in options[1:])]:
        yield [f"{key}={value}" for key, value in (first | change).items()]


def _direction(master: DictConfig) -> str:
    return getattr(master.hydra.sweeper.direction, "name", master.hydra.sweeper.direction)


def _search(trials: "_Trials", master: DictConfig, arguments: list[str]) -> None:
    sweep, settings = trials.sweep, master.hydra.sweeper
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # With a connection of our own, because not every path can be written as a URL.
    storage = settings.storage or optuna.storages.RDBStorage(
        "sqlite://", engine_kwargs={"creator": lambda: sqlite3.connect(sweep.folder / STUDY)}
    )
    settings.study_name = settings.study_name or sweep.group
    study = optuna.create_study(
        storage, study_name=settings.study_name, direction=_direction(master), load_if_exists=True
    )
    trials.catch_up(study)
    settings.n_trials = max(0, settings.n_trials - len(find_runs(sweep.folder)))
    if "seed" in settings.sampler:  # Moved on, or a resumed search would draw its first trials again.
        settings.sampler.seed = (settings.sampler.seed or 0) + len(study.trials)
    master.hydra.sweep.dir = escape(str(sweep.folder))
    try:
        run_sweeper(trials.composer, master, arguments, storage, len(study.trials), trials.run)
    except (ValueError, ChildProcessError):
        # The sweeper's way to say that every trial failed, or more than `max_failure_rate`.
        if not any(run.state == "failed" for run in find_runs(sweep.folder)):
            raise
    except RuntimeError as error:
        # A grid calls this at its last point, which the sweeper forgives only if that trial succeeded.
        if "Study.stop" not in str(error):
            raise


@dataclass(frozen=True)
class _Trials:
    """The sweep's jobs, as the study's trials."""

    composer: Composer
    sweep: Sweep
    hydra_overrides: list[str]

    def job(self, overrides: Sequence[str], number: int) -> Job:
        composed = self.composer.compose([*self.hydra_overrides, *overrides])
        composed.hydra.sweep.subdir = self._folder(number).name
        return self.sweep.job(self.composer, composed, number, self._folder(number).name)

    def run(self, batch: Sequence[Sequence[str]], first: int) -> list[Run]:
        jobs = [self.job(overrides, number) for number, overrides in enumerate(batch, first)]
        for job in jobs:
            job.write()
        return self._finish([job.folder for job in jobs])

    def catch_up(self, study: optuna.Study) -> None:
        begun = {
            trial.number: self._folder(trial.number)
            for trial in study.get_trials(states=(TrialState.RUNNING,))
        }
        self._finish([folder for folder in begun.values() if folder.is_dir()])
        for number, folder in begun.items():
            if (run := read_run(folder)).state == "finished":
                study.tell(number, run.result["eval_return"])
            else:
                study.tell(number, state=TrialState.FAIL)

    def _finish(self, folders: list[Path]) -> list[Run]:
        self.sweep.finish(folders)
        runs = [read_run(folder) for folder in folders]
        if self.sweep.interruption or any(run.state in ("interrupted", "pending", "running") for run in runs):
            raise _Unfinished
        return runs

    def _folder(self, number: int) -> Path:
        return self.sweep.folder / f"trial-{number:04}"


def _write_best(folder: Path, direction: str) -> None:
    if finished := [run for run in find_runs(folder) if run.state == "finished"]:
        best = (max if direction == "maximize" else min)(finished, key=lambda run: run.result["eval_return"])
        heading = f"# The config of {best.folder.name}, which returned {best.result['eval_return']:.2f}.\n"
        write_atomically(folder / BEST, heading + as_yaml(escape(best.config())))
        extra = [word for path in Origin.read(best.folder).config_dirs for word in ("--config-dir", path)]
        again = command("--config-path", folder, "--config-name", "best", *extra)
        print(f"The best is {best.folder.name}. To train with its settings: {again}")
