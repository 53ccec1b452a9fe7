"""A hyperparameter search with Optuna, whose trials are the jobs of a sweep."""

import contextlib
import dataclasses
import logging
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from optuna.distributions import CategoricalDistribution
from tqdm import tqdm

from rl_lab.app.console import command
from rl_lab.app.hydra.composer import Composer, sweeper_params
from rl_lab.app.hydra.optuna_sweeper import OptunaSweeper, SearchSpace
from rl_lab.app.runs.job import Job
from rl_lab.app.runs.preflight import check_all
from rl_lab.app.sweeps import finalists
from rl_lab.app.sweeps.study import STUDY, Study
from rl_lab.app.sweeps.sweep import MAX_JOBS, Sweep, masters_by_option, open_sweep
from rl_lab.app.sweeps.trials import Trials, Unfinished, measure, task_difference, trial_name, trial_runs
from rl_lab.core.errors import UserError
from rl_lab.core.settings import locate
from rl_lab.results.records import FINAL, RETURN, TRAINING_RETURN, read_records
from rl_lab.results.runs import read_run
from rl_lab.runtime.folder import BEST_CONFIG, CONFIG

log = logging.getLogger(__name__)


def start(
    composer: Composer, master: DictConfig, overrides: Sequence[str], resumed: Sweep | None = None
) -> Path:
    """Finish the trials under way, run new ones until there are `n_trials`, and then the final stage."""
    sweep, settings = resumed or open_sweep(composer, master), OptunaSweeper.of(composer, master)
    masters_by_option(composer, master, overrides)
    if not resumed:
        _refuse_subdir(master)
    parsed = composer.parse(overrides)
    hydra_overrides = [str(override.input_line) for override in parsed if override.is_hydra_override()]
    arguments = [override for override in overrides if override not in hydra_overrides]
    space = SearchSpace.of(composer, [*sweeper_params(master), *arguments], settings.on_grid)
    _refuse_too_many_runs(settings, space)
    _refuse_other_contents(sweep, space)
    trials = Trials(composer, sweep, space, hydra_overrides)
    if written := trial_runs(sweep.folder):
        trials = trials.after(written[min(written)][0], bool(resumed), bool(settings.custom_search_space))
    probes = [trials.jobs(params, trial_name(0), space.seeds[:1])[0] for params in _probes(space)]
    origin = dataclasses.replace(probes[0].origin, overrides=list(overrides))
    origin.allow_imports()
    _check_users_code(settings)
    with_default = _check(trials, probes, settings)
    if settings.metric.startswith("eval/") and any(not probe.config["eval"]["episodes"] for probe in probes):
        raise UserError(
            f"hydra.sweeper.metric={settings.metric}: with eval.episodes=0 nothing measures it. "
            f"Raise eval.episodes, or set hydra.sweeper.metric={TRAINING_RETURN}."
        )
    if difference := task_difference([probe.config for probe in probes], settings.objective):
        log.warning(
            "The search varies the task itself (%s), so it may find the easiest task, not the best policy. "
            "Give those keys one value, or a hydra.sweeper.metric that they do not set.",
            difference,
        )
    if space.seeds and any(runs[0].name == trial_name(number) for number, runs in written.items()):
        log.warning("The earlier trials trained on one seed each. New ones average all the seeds.")
    with sweep.underway():
        study = Study(sweep.folder, settings.study_name or sweep.group, master, settings, space, written)
        _refuse_other_metric(sweep, study)
        objective = {"metric": settings.metric, "direction": settings.direction, "seeds": space.seeds}
        sweep.save(search={"config_name": composer.config_name, **origin.record(), **objective})
        sweep.concluded, tested = False, []
        with contextlib.suppress(Unfinished):
            _run_trials(trials, study)
            if settings.final.seeds and study.completed():
                used_seeds = space.seeds or [probes[0].buildable_config()["seed"]]
                tested = finalists.train(trials, study, used_seeds, with_default)
            sweep.concluded = True
        best = sweep.folder / BEST_CONFIG
        # A search that is cut short leaves a best.yaml that fresh seeds chose earlier.
        if sweep.concluded or not ((sweep.folder / FINAL).exists() and best.exists()):
            finalists.conclude(sweep.folder, study, tested)
    return sweep.folder


def _refuse_subdir(master: DictConfig) -> None:
    unresolved: Any = OmegaConf.to_container(master.hydra.sweep)
    if (subdir := unresolved["subdir"]) != "${hydra.job.id}":
        raise UserError(
            f"hydra.sweep.subdir={subdir}: a search finds its runs by their folders' names, such as "
            f"{trial_name(7)}_seed-1. Remove that key; hydra.sweep.dir says where they go."
        )


def _refuse_too_many_runs(settings: OptunaSweeper, space: SearchSpace) -> None:
    final = settings.final
    runs = settings.n_trials * max(1, len(space.seeds)) + (final.trials + 1) * final.seeds
    if runs > MAX_JOBS:
        raise UserError(
            f"This search has {runs:,} runs, and the limit is {MAX_JOBS:,}. Give fewer seeds, or lower "
            "hydra.sweeper.n_trials, hydra.sweeper.final.trials or hydra.sweeper.final.seeds."
        )


def _refuse_other_contents(sweep: Sweep, space: SearchSpace) -> None:
    if "search" not in sweep.record:
        ours = (STUDY, BEST_CONFIG, finalists.RESULTS, FINAL)
        if sweep.runs() or any((sweep.folder / name).exists() for name in ours):
            raise UserError(f"{sweep.folder} holds something other than a search. Use another folder.")
    elif sorted(earlier := sweep.record["search"].get("seeds", space.seeds)) != sorted(space.seeds):
        there, here = (",".join(map(str, seeds)) or "a single seed" for seeds in (earlier, space.seeds))
        raise UserError(
            f"{sweep.folder} has other seeds:\n  seed: {there} there, {here} here\n"
            f"Use another folder, or go on with what is there: {command('resume', sweep.folder)}"
        )


def _refuse_other_metric(sweep: Sweep, study: Study) -> None:
    """Until a trial has a value, a misspelt metric may be corrected."""
    earlier = sweep.record.get("search", {}).get("metric", RETURN)
    if "search" in sweep.record and study.completed() and earlier != study.settings.metric:
        raise UserError(
            f"hydra.sweeper.metric={study.settings.metric}: the trials in {sweep.folder} are ranked by "
            f"{earlier}. Use another folder, or go on with what is there: {command('resume', sweep.folder)}"
        )


def _probes(space: SearchSpace) -> Iterator[dict[str, Any]]:
    """Each choice, and each end of each range, one key at a time."""
    values = {key: _extremes(span, space.grid.get(key)) for key, span in space.distributions.items()}
    first = {key: options[0] for key, options in values.items()}
    yield first
    for key, options in values.items():
        for value in options[1:]:
            yield first | {key: value}


def _extremes(distribution: Any, on_grid: list[Any] | None) -> Sequence[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    return (on_grid[0], on_grid[-1]) if on_grid else (distribution.low, distribution.high)


def _check_users_code(settings: OptunaSweeper) -> None:
    if not settings.on_grid:
        settings.make_sampler(seed=0)
    if settings.custom_search_space:
        locate(settings.custom_search_space, "hydra.sweeper.custom_search_space")


def _check(trials: Trials, probes: list[Job], settings: OptunaSweeper) -> bool:
    """Refuses a mistake in the space. Gives whether the final stage has an untuned default to train."""
    elsewhere = trials.sweep.launcher.on_slurm
    if not settings.final.seeds:
        check_all(probes, elsewhere=elsewhere)
        return False
    try:
        default = trials.jobs({}, finalists.DEFAULT, trials.space.seeds[:1])
        check_all([*probes, *default], elsewhere=elsewhere)
    except UserError as error:
        check_all(probes, elsewhere=elsewhere)  # If these pass, the mistake is the default's alone.
        log.warning("No default will be compared, as there is none without the searched keys. %s", error)
        return False
    return True


def _run_trials(trials: Trials, study: Study) -> None:
    settings, began, ended_here = study.settings, time.monotonic(), 0
    while not trials.sweep.interruption:
        if not (batch := study.next_batch()):
            return
        runs = {number: _written(trials, number, params) for number, params in batch.items()}
        folders = [folder for own in runs.values() for folder in own]
        trials.finish(folders)
        if not study.completed():
            _refuse_unlogged_metric(folders, settings)
        failures = 0
        for number, own in runs.items():
            values = measure(own, settings.objective)
            if missing := len(own) - len(values):  # The mean of the others would flatter the trial.
                failures += 1
                study.tell(number, None)
                log.info("%s failed: %d of its runs gave no value.", trial_name(number), missing)
            else:
                mean = statistics.fmean(values)
                study.tell(number, mean)
                log.info("%s: %s %.6g", trial_name(number), settings.objective.name, mean)
        ended_here += len(batch)
        if (left := settings.n_trials - max(batch) - 1) > 0:
            seconds = left * (time.monotonic() - began) / ended_here
            log.info(
                "%d of %d trials are left: about %s.", left, settings.n_trials, tqdm.format_interval(seconds)
            )
        if failures / len(batch) > settings.max_failure_rate:
            log.warning(
                "The search stops: %d of the last %d trials failed, and hydra.sweeper.max_failure_rate=%s.",
                *(failures, len(batch), settings.max_failure_rate),
            )
            break
    raise Unfinished


def _written(trials: Trials, number: int, params: dict[str, Any]) -> list[Path]:
    """The trial's runs. One that is a single run already stays so: an earlier release drew its seed."""
    folder = trials.sweep.folder / trial_name(number)
    if (folder / CONFIG).exists():
        return [folder]
    return trials.write(trials.jobs(params, trial_name(number), trials.space.seeds))


def _refuse_unlogged_metric(folders: list[Path], settings: OptunaSweeper) -> None:
    """The trials are told nothing, so their runs count once the metric is corrected."""
    if finished := [folder for folder in folders if read_run(folder).state == "finished"]:
        try:
            read_records(finished, settings.objective)
        except UserError as error:
            raise UserError(
                f"hydra.sweeper.{error}\nRun the same command with another hydra.sweeper.metric, and "
                f"hydra.sweep.dir={folders[0].parent}: the finished runs are kept."
            ) from None
