"""A search's runs: one for each seed of a trial, and for each fresh seed of a finalist."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.optuna_sweeper import SearchSpace
from rl_lab.app.runs.job import Job, say_drift
from rl_lab.app.runs.origin import Origin, by_key
from rl_lab.app.sweeps.sweep import Sweep
from rl_lab.core.errors import UserError
from rl_lab.core.meaning import compare
from rl_lab.core.settings import flatten
from rl_lab.results.records import Metric, read_records
from rl_lab.results.runs import read_run
from rl_lab.results.tasks import task_of
from rl_lab.runtime.folder import CONFIG

TRIAL = re.compile(r"trial-(\d+)(_seed-\d+)?")


class Unfinished(Exception):
    """A run has no outcome yet, so the search cannot go on."""


def trial_name(number: int) -> str:
    return f"trial-{number:04}"


def trial_runs(folder: Path) -> dict[int, list[Path]]:
    """The runs in `folder`, by the number of their trial."""
    runs: dict[int, list[Path]] = {}
    for config in sorted(folder.glob(f"trial-*/{CONFIG}")):
        if name := TRIAL.fullmatch(config.parent.name):
            runs.setdefault(int(name[1]), []).append(config.parent)
    return runs


def measure(runs: Sequence[Path], metric: Metric) -> list[float]:
    """The value that the report would rank each run by. A run that has none is left out."""
    values = []
    for run in runs:
        with contextlib.suppress(UserError):  # It never logged the metric.
            record = read_records([run], metric)[0]
            if record.finished:
                values.append(float(record.final))
    return values


def task_difference(configs: Sequence[Mapping[str, Any]], metric: Metric) -> str:
    """The settings by which `metric` means another thing under one of `configs` than under the first."""
    first, *others = (task_of(flatten(config), metric.key) for config in configs)
    names = (difference.name for other in others for difference in compare(first, other, ["task"]))
    return ", ".join(dict.fromkeys(names))


@dataclass(frozen=True)
class Trials:
    """Makes jobs of drawn settings, and runs them.

    template: An earlier run and its job composed today. New jobs take the run's stored defaults.
    """

    composer: Composer
    sweep: Sweep
    space: SearchSpace
    hydra_overrides: list[str]
    template: tuple[Path, Job] | None = None

    def jobs(self, params: Mapping[str, Any], name: str, seeds: Sequence[int]) -> list[Job]:
        """In the folders `NAME_seed-N`. With no `seeds`, one job in `NAME`, on the config's own seed."""
        drawn = [f"{key}={'null' if value is None else value}" for key, value in params.items()]
        return self._compose([*drawn, *self.space.fixed], name, seeds)

    def _compose(self, lines: list[str], name: str, seeds: Sequence[int]) -> list[Job]:
        if seeds:
            lines = [line for key, line in by_key(lines).items() if key != "seed"]
        named = {f"{name}_seed-{seed}": [*lines, f"seed={seed}"] for seed in seeds} or {name: lines}
        composed = self.composer.compose([*self.hydra_overrides, *lines])
        jobs = []
        for subdir, overrides in named.items():
            self.composer.reseed(composed, [*self.hydra_overrides, *overrides])
            composed.hydra.sweep.subdir = subdir
            trial = TRIAL.search(subdir)
            job = self.sweep.job(self.composer, composed, int(trial[1]) if trial else 0, Path(subdir).name)
            jobs.append(job.like(*self.template) if self.template else job)
        return jobs

    def after(self, run: Path, resumed: bool, custom_keys: bool) -> Self:
        """New jobs take from the earlier `run` every setting that is not searched.

        custom_keys: A function of the user's draws further keys.
        """
        origin = Origin.read(run)
        if resumed:
            self.composer.stored_variables = origin.values
        earlier = by_key(origin.overrides)
        searched = set(by_key(self.space.distributions))
        if self.space.seeds:
            searched.add("seed")
        if custom_keys:
            searched |= earlier.keys() - by_key(self.space.fixed).keys()
        drawn = [line for key, line in earlier.items() if key in searched]
        (recomposed,) = self._compose([*drawn, *self.space.fixed], run.name, [])
        if not resumed and (drift := recomposed.refuse_changes(run, self.sweep.folder)):
            say_drift(self.sweep.folder, drift)
        return dataclasses.replace(self, template=(run, recomposed))

    def write(self, jobs: Sequence[Job]) -> list[Path]:
        """Their folders. One that was written before stays as it is."""
        for job in jobs:
            if not (job.folder / CONFIG).exists():
                job.write(self.sweep.store)
        return [job.folder for job in jobs]

    def finish(self, folders: Sequence[Path]) -> None:
        """Returns once each has finished or failed."""
        self.sweep.finish(folders)
        states = {read_run(folder).state for folder in folders}
        if self.sweep.interruption or self.sweep.halted or states & {"interrupted", "pending", "running"}:
            raise Unfinished
