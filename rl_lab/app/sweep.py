"""A sweep: every job is composed, checked and given its folder before the first one starts."""

import contextlib
import dataclasses
import itertools
import logging
import math
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from rl_lab.app import slurm
from rl_lab.app.checking import check_all
from rl_lab.app.composer import Composer
from rl_lab.app.console import command, shorten, table
from rl_lab.app.launching import Launch, slurm_jobs
from rl_lab.app.naming import job_names, slug
from rl_lab.app.orders import Order, claimed, refuse_differences
from rl_lab.core.errors import UserError
from rl_lab.results.runs import find_runs, read_run
from rl_lab.runtime.folder import RESULT, SWEEP, read_record, write_record
from rl_lab.runtime.signals import Interruption

log = logging.getLogger(__name__)

MAX_JOBS = 10_000


class Sweep:
    """A sweep's folder, and what its sweep.json holds."""

    def __init__(self, folder: Path, launch: Launch) -> None:
        launch.require_launcher()
        if (folder / RESULT).exists():
            raise UserError(f"{folder} holds a single run. Use another folder.")
        self.folder, self.launch = folder, launch
        self.record = read_record(folder / SWEEP)
        self.group = self.record.get("group") or f"{slug(folder.name)}-{secrets.token_hex(2)}"
        self.interruption = Interruption()

    def order(self, composer: Composer, composed: DictConfig, number: int, name: str) -> Order:
        composed.hydra.job.num, composed.hydra.job.id = number, name
        order = Order.of(composer, composed, self.folder, self.group)
        subdir = composer.select(composed, "hydra.sweep.subdir")
        if self.folder not in (folder := (self.folder / subdir).resolve()).parents:
            raise UserError(f"hydra.sweep.subdir={subdir}: a job's folder must lie inside the sweep's.")
        return dataclasses.replace(order, folder=folder)

    def save(self, **more: Any) -> None:
        self.record |= {"group": self.group, **dataclasses.asdict(self.launch), **more}
        write_record(self.folder / SWEEP, self.record)

    @contextlib.contextmanager
    def underway(self) -> Iterator[None]:
        """Holds the folder, and ends with the table. A signal lets go of it, which stops local jobs."""
        with contextlib.ExitStack() as hold:
            hold.enter_context(claimed(self.folder))
            if self.launch.on_slurm and (jobs := slurm_jobs(self.folder)) and slurm.any_queued(jobs):
                raise UserError(f"Slurm still has jobs of {self.folder}. Let them end, or scancel them.")
            config = self.launch.config(self.folder)
            callbacks = Callbacks(config)
            callbacks.on_multirun_start(config=config, config_name=None)
            with Interruption(hold.close) as self.interruption:
                yield
                callbacks.on_multirun_end(config=config, config_name=None)
                runs = find_runs(self.folder)
                verb = "report" if all(run.state == "finished" for run in runs) else "resume"
                print(table(runs, self.folder), f"Sweep folder: {shorten(self.folder)}", sep="\n")
                print(f"Next: {command(verb, self.folder)}", flush=True)

    def finish(self, folders: Sequence[Path]) -> None:
        waiting = [folder for folder in folders if read_run(folder).state != "finished"]
        if waiting and not self.interruption:
            log.info("Running %d of %d jobs in %s", len(waiting), len(folders), shorten(self.folder))
            self.launch.run(self.folder, waiting, self.interruption.__bool__)


def open_sweep(composer: Composer, master: DictConfig) -> Sweep:
    folder = Path(composer.select(master, "hydra.sweep.dir")).expanduser().resolve()
    return Sweep(folder, Launch.of(composer, master))


def start(composer: Composer, master: DictConfig, overrides: Sequence[str]) -> Path:
    """Every combination of the swept values."""
    jobs = _combinations(composer.parse([*sweeper_params(master), *overrides]))
    sweep = open_sweep(composer, master)
    orders = _orders(composer, sweep, jobs, master)
    _refuse_clashes(sweep, orders)
    check_all(orders, elsewhere=sweep.launch.on_slurm)
    with sweep.underway():
        for order in orders:
            order.write()
        sweep.save()
        sweep.finish([order.folder for order in orders])
    return sweep.folder


def sweeper_params(master: DictConfig) -> list[str]:
    return [f"{key}={value}" for key, value in (master.hydra.sweeper.params or {}).items()]


def _combinations(overrides: list[Override]) -> list[list[str]]:
    sizes = {}
    for override in overrides:
        if override.is_interval_sweep():
            raise UserError(f"{override.input_line}: an interval needs a search. Add search=ALGORITHM.")
        values = override.sweep_iterator() if override.is_sweep_override() else [None]
        sizes[override.get_key_element()] = len(list(itertools.islice(values, MAX_JOBS + 1)))
    if not 1 <= math.prod(sizes.values()) <= MAX_JOBS:
        swept = ", ".join(key for key, size in sizes.items() if size != 1)
        raise UserError(f"A sweep has from 1 to {MAX_JOBS:,} jobs. Change the values of {swept}.")
    return BasicSweeper.split_arguments(overrides, None)[0]


def _orders(composer: Composer, sweep: Sweep, jobs: list[list[str]], master: DictConfig) -> list[Order]:
    names, alike = job_names(jobs), defaultdict(list)
    for number, job in enumerate(jobs):
        alike[tuple(line for line in job if not line.startswith("seed="))].append(number)
    orders = {}
    for numbers in alike.values():
        composed = composer.compose(jobs[numbers[0]])
        OmegaConf.copy_cache(master, composed)  # One ${now:...} for all.
        for number in numbers:
            composer.reseed(composed, jobs[number])
            orders[number] = sweep.order(composer, composed, number, names[number])
    return [orders[number] for number in sorted(orders)]


def _refuse_clashes(sweep: Sweep, orders: list[Order]) -> None:
    """A sweep may grow in its folder, but not change."""
    taken: set[Path] = set()
    for order in orders:
        if order.folder in taken:
            raise UserError(
                f"Two jobs would share {order.folder}. Drop the repeated value, or set hydra.sweep.subdir."
            )
        taken.add(order.folder)
        order.refuse_other_run()
    for run in find_runs(sweep.folder) if sweep.folder.is_dir() else ():
        if run.folder not in taken:
            refuse_differences(run.folder, run.config(), orders[0].config)
            raise UserError(f"{run.folder} is not a job of this sweep. Use another folder.")
