"""A search's Optuna study: asking it for settings, and telling it what they earned."""

import logging
import math
import random
import sqlite3
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from omegaconf import DictConfig
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler, PartialFixedSampler, RandomSampler
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from rl_lab.app.console import command
from rl_lab.app.hydra.optuna_sweeper import OptunaSweeper, SearchSpace
from rl_lab.core.errors import UserError
from rl_lab.core.settings import locate
from rl_lab.runtime.upgrade.studies import upgrade_study

log = logging.getLogger(__name__)

STUDY = "study.db"


class Study:
    """Open it under the sweep's lock.

    written: The numbers of the trials that have a run's folder. Another search may share a user's storage,
        so there only these are this search's own.
    """

    def __init__(
        self,
        folder: Path,
        name: str,
        master: DictConfig,
        settings: OptunaSweeper,
        space: SearchSpace,
        written: Collection[int],
    ) -> None:
        self.folder, self.master, self.settings, self.space = folder, master, settings, space
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            self.storage = _users_storage(settings.storage) if settings.storage else _own_storage(folder)
        self.study = optuna.create_study(
            storage=self.storage, study_name=name, direction=settings.direction, load_if_exists=True
        )
        begun = [trial for trial in self.study.trials if trial.state != TrialState.WAITING]
        if lost := set(written) - {trial.number for trial in begun}:
            raise UserError(
                f"{folder} has trial {min(lost)}, but the study {name} does not. Restore {STUDY}, give the "
                "hydra.sweeper.storage and study_name that the search began with, or use another folder."
            )
        self.own = set(written) if settings.storage else {trial.number for trial in begun}
        self._refuse_other_search([trial for trial in begun if trial.number in written])

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return [trial for trial in self.study.get_trials(False, states or None) if trial.number in self.own]

    def completed(self) -> list[FrozenTrial]:
        """The best first."""
        sign = self.settings.objective.sign
        return sorted(self.trials(TrialState.COMPLETE), key=lambda trial: -sign * (trial.value or 0))

    def next_batch(self) -> dict[int, dict[str, Any]]:
        """The settings of each trial to run now, by its number. After a kill, of the batch that was cut."""
        total = self.settings.n_trials
        if self.space.grid:
            total = min(total, math.prod(map(len, self.space.grid.values())))
        batch = {trial.number: self._draw(trial.number) for trial in self.trials(TrialState.RUNNING)}
        # A batch ends at a multiple of n_jobs, so that a resumed search forms the same batches.
        while len(self.own) < total and (not batch or len(self.own) % self.settings.n_jobs):
            number = self.study.ask().number
            self.own.add(number)
            batch[number] = self._draw(number)
        return batch

    def tell(self, number: int, value: float | None) -> None:
        """None for a trial that failed."""
        self.study.tell(number, value, TrialState.FAIL if value is None else TrialState.COMPLETE)

    def _draw(self, number: int) -> dict[str, Any]:
        """What the trial has drawn already stays, so this also completes one that a kill cut short."""
        study_id = self.storage.get_study_id_from_name(self.study.study_name)
        trial_id = self.storage.get_trial_id_from_study_id_trial_number(study_id, number)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            self.study.sampler = self._sampler(number)
            trial = optuna.Trial(self.study, trial_id)
            for key, distribution in self.space.distributions.items():
                _suggest(trial, key, distribution)
        if extender := self.settings.custom_search_space:
            locate(extender, "hydra.sweeper.custom_search_space")(self.master, trial)
        return trial.params

    def _sampler(self, number: int) -> BaseSampler:
        """Seeded for this trial alone, so that a resumed search draws what an undisturbed one would."""
        seeds = np.random.SeedSequence([self.settings.sampler.get("seed", 0), number])
        seed = int(seeds.generate_state(1)[0])
        if not self.space.grid:
            return self.settings.make_sampler(seed)
        # Optuna's GridSampler works only under `optimize`, and each release numbers the points otherwise.
        others = [trial for trial in self.trials() if trial.number != number]
        tried = {tuple(map(trial.params.get, self.space.grid)) for trial in others}
        point = next(point for point in _random_points(self.space.grid, seed) if point not in tried)
        return PartialFixedSampler(dict(zip(self.space.grid, point, strict=True)), RandomSampler(seed))

    def _refuse_other_search(self, written: list[FrozenTrial]) -> None:
        way_out = f"Use another folder, or go on with what is there: {command('resume', self.folder)}"
        if (direction := self.study.direction.name.lower()) != self.settings.direction:
            raise UserError(
                f"hydra.sweeper.direction={self.settings.direction}: the study has {direction}. {way_out}"
            )
        if written:
            for key, distribution in self.space.distributions.items():
                if (earlier := written[0].distributions.get(key, "absent")) != distribution:
                    raise UserError(
                        f"{self.folder} has a different search space:\n"
                        f"  {key}: {earlier} there, {distribution} here\n{way_out}"
                    )


def _suggest(trial: optuna.Trial, key: str, distribution: Any) -> None:
    if isinstance(distribution, CategoricalDistribution):
        trial.suggest_categorical(key, distribution.choices)
    else:
        suggest = trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
        suggest(key, distribution.low, distribution.high, step=distribution.step, log=distribution.log)


def _random_points(grid: dict[str, list[Any]], seed: int) -> Iterator[tuple[Any, ...]]:
    rng = random.Random(seed)
    while True:
        yield tuple(rng.choice(values) for values in grid.values())


def _own_storage(folder: Path) -> RDBStorage:
    file = folder / STUDY
    # With a connection of our own, because not every path can be written as a URL.
    connection = {"creator": lambda: sqlite3.connect(file)}
    try:
        stored = RDBStorage("sqlite://", connection, skip_compatibility_check=True)
        version, (_, *earlier) = stored.get_current_version(), stored.get_all_versions()
        stored.engine.dispose()
        if version in earlier:
            upgrade_study(file)
            log.info("%s is upgraded for Optuna %s.", file, optuna.__version__)
        return RDBStorage("sqlite://", connection)
    except (SQLAlchemyError, sqlite3.Error, optuna.exceptions.StorageInternalError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"{file} cannot be opened: {reason}. Restore it, or use another folder.") from None
    except RuntimeError as error:  # It is from a later Optuna.
        raise UserError(f"{file}: {error}") from None


def _users_storage(url: str) -> RDBStorage:
    """Not ours to migrate: Optuna's message gives the command. The URL may hold a password."""
    try:
        return RDBStorage(url)
    except (SQLAlchemyError, ImportError, RuntimeError) as error:
        raise UserError(f"hydra.sweeper.storage cannot be opened: {str(error).splitlines()[0]}") from None
