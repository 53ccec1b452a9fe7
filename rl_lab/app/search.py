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
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext
from hydra_plugins.hydra_optuna_sweeper._impl import create_params_from_overrides
from omegaconf import DictConfig
from optuna.trial import TrialState

from rl_lab.app.checking import check_all
from rl_lab.app.composer import Composer, escape, flatten
from rl_lab.app.console import command
from rl_lab.app.mistakes import explained
from rl_lab.app.orders import Order, refuse_differences
from rl_lab.app.origin import Origin
from rl_lab.app.sweep import MAX_JOBS, Sweep, sweeper_params
from rl_lab.core.errors import UserError
from rl_lab.results.runs import Run, find_runs, read_run
from rl_lab.runtime.folder import as_yaml, write_atomically

log = logging.getLogger(__name__)

STUDY, BEST = "study.db", "best.yaml"


class _Unfinished(Exception):
    """A trial has no outcome yet, so the study must not be told of one."""


def start(composer: Composer, master: DictConfig, overrides: Sequence[str], sweep: Sweep) -> Path:
    """Finish the trials that were under way, then run new ones until there are `n_trials`."""
    settings = master.hydra.sweeper
    for key in ("n_trials", "n_jobs"):
        if not 1 <= settings[key] <= MAX_JOBS:
            raise UserError(f"hydra.sweeper.{key}={settings[key]}: give a number from 1 to {MAX_JOBS:,}.")
    if not isinstance(settings.direction, str) and not hasattr(settings.direction, "name"):
        raise UserError("hydra.sweeper.direction: a run has one objective, its return. Give maximize.")
    trials = _Trials(
        composer, sweep, [o.input_line or "" for o in composer.parse(overrides) if o.is_hydra_override()]
    )
    arguments = [override for override in overrides if override not in trials.hydra_overrides]
    composer.parse(sweeper_params(master))
    with explained(composer.config_loader):
        space, fixed = create_params_from_overrides([*sweeper_params(master), *arguments])
    space = {key: values for key, values in space.items() if key not in fixed}
    probes = [trials.order(probe, 0) for probe in _probes(space, fixed)]
    # As text, since that is what JSON keeps unchanged.
    summary = {key: str(value) for key, value in [*flatten(probes[0].config), *space.items()]}
    if sweep.folder.is_dir() and (find_runs(sweep.folder) or "search" in sweep.record):
        refuse_differences(sweep.folder, sweep.record.get("search", {}).get("summary", {}), summary)
    check_all(probes, elsewhere=sweep.launch.on_slurm)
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
    sweeper: Any = Plugins.instance().instantiate_sweeper(
        hydra_context=HydraContext(trials.composer.config_loader, Callbacks()),
        task_function=id,
        config=master,
    )
    sweeper.sweeper.launcher, sweeper.sweeper.storage = trials, storage
    sweeper.sweeper.job_idx = len(study.trials)
    try:
        sweeper.sweep(arguments)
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
    """Stands in for the sweeper's launcher."""

    composer: Composer
    sweep: Sweep
    hydra_overrides: list[str]

    def order(self, overrides: Sequence[str], number: int) -> Order:
        composed = self.composer.compose([*self.hydra_overrides, *overrides])
        composed.hydra.sweep.subdir = self._folder(number).name
        return self.sweep.order(self.composer, composed, number, self._folder(number).name)

    def launch(self, batch: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        orders = [self.order(overrides, number) for number, overrides in enumerate(batch, initial_job_idx)]
        for order in orders:
            order.write()
        return [_outcome(run) for run in self._finish([order.folder for order in orders])]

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


def _outcome(run: Run) -> JobReturn:
    if run.state == "finished":
        return JobReturn(status=JobStatus.COMPLETED, _return_value=run.result["eval_return"])
    failure = ChildProcessError(f"{run.folder.name} {run.state}")
    return JobReturn([run.folder.name], status=JobStatus.FAILED, _return_value=failure)


def _write_best(folder: Path, direction: str) -> None:
    if finished := [run for run in find_runs(folder) if run.state == "finished"]:
        best = (max if direction == "maximize" else min)(finished, key=lambda run: run.result["eval_return"])
        heading = f"# The config of {best.folder.name}, which returned {best.result['eval_return']:.2f}.\n"
        write_atomically(folder / BEST, heading + as_yaml(escape(best.config())))
        extra = [word for path in Origin.read(best.folder).config_dirs for word in ("--config-dir", path)]
        again = command("--config-path", folder, "--config-name", "best", *extra)
        print(f"The best is {best.folder.name}. To train with its settings: {again}")
