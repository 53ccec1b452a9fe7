"""A hyperparameter search with Hydra's Optuna sweeper, whose trials are the jobs of a sweep."""

import contextlib
import dataclasses
import logging
import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import optuna
from omegaconf import DictConfig
from optuna.trial import TrialState

from rl_lab.app.console import command
from rl_lab.app.hydra.composer import Composer, escape, sweeper_params
from rl_lab.app.hydra.optuna_sweeper import run_sweeper, search_space
from rl_lab.app.runs.job import Job, say_drift
from rl_lab.app.runs.origin import Origin, by_key
from rl_lab.app.runs.preflight import check_all
from rl_lab.app.runs.stored import outermost_runs
from rl_lab.app.sweeps.sweep import MAX_JOBS, Sweep, masters_by_option, open_sweep
from rl_lab.core.errors import UserError
from rl_lab.results.runs import Run, read_run
from rl_lab.runtime.folder import BEST_CONFIG, FORMAT_LINE, as_yaml, write_atomically
from rl_lab.runtime.upgrade.configs import current_spelling

log = logging.getLogger(__name__)

STUDY, RESULTS = "study.db", "optimization_results.yaml"


class _Unfinished(Exception):
    """A trial has no outcome yet, so the study must not be told of one."""


def start(
    composer: Composer, master: DictConfig, overrides: Sequence[str], resumed: Sweep | None = None
) -> Path:
    """Finish the trials that were under way, then run new ones until there are `n_trials`."""
    sweep, settings = resumed or open_sweep(composer, master), master.hydra.sweeper
    for key in ("n_trials", "n_jobs"):
        if not 1 <= settings[key] <= MAX_JOBS:
            raise UserError(f"hydra.sweeper.{key}={settings[key]}: give a number from 1 to {MAX_JOBS:,}.")
    if not isinstance(settings.direction, str) and not hasattr(settings.direction, "name"):
        raise UserError("hydra.sweeper.direction: a run has one objective, its return. Give maximize.")
    trials = _Trials(
        composer, sweep, [o.input_line or "" for o in composer.parse(overrides) if o.is_hydra_override()]
    )
    arguments = [override for override in overrides if override not in trials.hydra_overrides]
    masters_by_option(composer, master, overrides)
    space, fixed = search_space(composer, [*sweeper_params(master), *arguments])
    probes = [trials.job(probe, 0) for probe in _probes(space, fixed)]
    # As text, since that is what JSON keeps unchanged.
    summary = {key: str(span) for key, span in space.items()}
    _refuse_other_search(sweep, summary)
    if earlier := sweep.runs():
        trials = trials.after(earlier[0].folder, fixed, space, bool(resumed))
        probes = [trials.job(probe, 0) for probe in _probes(space, fixed)]
    check_all(probes, elsewhere=sweep.launcher.on_slurm)
    with sweep.underway(settings.n_trials):
        origin = dataclasses.replace(probes[0].origin, overrides=list(overrides))
        sweep.save(search={"config_name": composer.config_name, **origin.record(), "summary": summary})
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(_Unfinished):
            _search(trials, master, arguments)
        _write_best(sweep.folder, _direction(master))
    return sweep.folder


def _refuse_other_search(sweep: Sweep, space: dict[str, str]) -> None:
    """Optuna cannot go on with a study whose choices have changed."""
    if "search" not in sweep.record:
        if sweep.runs() or any((sweep.folder / name).exists() for name in (STUDY, BEST_CONFIG, RESULTS)):
            raise UserError(f"{sweep.folder} holds something other than a search. Use another folder.")
        return
    earlier = sweep.record["search"]["summary"]
    for key, span in space.items():
        if earlier.get(key, earlier.get(current_spelling(key))) != span:
            raise UserError(
                f"{sweep.folder} has a different search space:\n  {key}: {earlier.get(key, 'absent')} there, "
                f"{span} here\nUse another folder, or go on with what is there: "
                f"{command('resume', sweep.folder)}"
            )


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
    settings.n_trials = max(0, settings.n_trials - len(sweep.runs()))
    if "seed" in settings.sampler:  # Moved on, or a resumed search would draw its first trials again.
        settings.sampler.seed = (settings.sampler.seed or 0) + len(study.trials)
    master.hydra.sweep.dir = escape(str(sweep.folder))
    try:
        run_sweeper(trials.composer, master, arguments, storage, len(study.trials), trials.run)
    except (ValueError, ChildProcessError):
        # The sweeper's way to say that every trial failed, or more than `max_failure_rate`.
        if not any(run.state == "failed" for run in sweep.runs()):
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
    template: tuple[Path, Job] | None = None

    def job(self, overrides: Sequence[str], number: int) -> Job:
        composed = self.composer.compose([*self.hydra_overrides, *overrides])
        composed.hydra.sweep.subdir = self._folder(number).name
        job = self.sweep.job(self.composer, composed, number, self._folder(number).name)
        return job.like(*self.template) if self.template else job

    def after(self, run: Path, fixed: dict[str, Any], space: dict[str, Any], resumed: bool) -> Self:
        """New trials take from the earlier `run` every setting that is not searched."""
        searched = by_key(space)
        drawn = [line for key, line in by_key(Origin.read(run).overrides).items() if key in searched]
        recomposed = self.job([*drawn, *(f"{key}={value}" for key, value in fixed.items())], 0)
        if not resumed and (drift := recomposed.refuse_changes(run, self.sweep.folder)):
            say_drift(self.sweep.folder, drift)
        return dataclasses.replace(self, template=(run, recomposed))

    def run(self, batch: Sequence[Sequence[str]], first: int) -> list[Run]:
        jobs = [self.job(overrides, number) for number, overrides in enumerate(batch, first)]
        for job in jobs:
            job.write(self.sweep.robots)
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
    if finished := [run for run in outermost_runs(folder) if run.state == "finished"]:
        best = (max if direction == "maximize" else min)(finished, key=lambda run: run.result["eval_return"])
        heading = f"# The config of {best.folder.name}, which returned {best.result['eval_return']:.2f}.\n"
        write_atomically(folder / BEST_CONFIG, heading + FORMAT_LINE + as_yaml(escape(best.config())))
        extra = Origin.read(best.folder).config_flags()
        again = command("--config-path", folder, "--config-name", "best", *extra)
        print(f"The best is {best.folder.name}. To train with its settings: {again}")
