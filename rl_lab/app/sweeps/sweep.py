"""A sweep's folder, and running the jobs in it."""

import contextlib
import dataclasses
import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from rl_lab.app.console import command, shorten, table
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.launchers import Launcher
from rl_lab.app.naming import slug
from rl_lab.app.runs.assets.inputs import kept_assets
from rl_lab.app.runs.assets.store import AssetStore
from rl_lab.app.runs.job import Job, is_real
from rl_lab.app.runs.preflight import NOT_ON_SLURM
from rl_lab.app.runs.stored import outermost_runs, refuse_restart, reopen_if_damaged
from rl_lab.app.sweeps import display, schedule, slurm
from rl_lab.app.sweeps.supervisor import Supervisor
from rl_lab.app.sweeps.trust import mark_sweep
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten
from rl_lab.core.system.signals import Interruption
from rl_lab.results.runs import Run, read_run
from rl_lab.runtime.folder import RESULT, SWEEP, claimed, is_locked, read_config, read_record, write_record

log = logging.getLogger(__name__)

MAX_JOBS = 10_000


class Sweep:
    """A sweep's folder, and what its sweep.json holds."""

    concluded: bool | None = None
    """Whether a search is over, which the states of its runs do not tell. None for a grid."""
    halted = False
    """Whether a job on hardware did not finish."""

    def __init__(self, folder: Path, launcher: Launcher) -> None:
        launcher.require_installed()
        if (folder / RESULT).exists():
            raise UserError(f"{folder} holds a single run. Use another folder.")
        self.folder, self.launcher = folder, launcher
        self.record = read_record(folder / SWEEP)
        self.group = self.record.get("group") or f"{slug(folder.name)}-{secrets.token_hex(2)}"
        self.interruption = Interruption()
        self.store = AssetStore()
        self._suggested = False
        for run in self.runs():
            with contextlib.suppress(UserError):  # A run that cannot be read has nothing to share.
                for asset in kept_assets(run.folder, run.config()).values():
                    self.store.share(asset)

    def runs(self) -> list[Run]:
        return outermost_runs(self.folder) if self.folder.is_dir() else []

    def job(self, composer: Composer, composed: DictConfig, number: int, name: str) -> Job:
        composed.hydra.job.num, composed.hydra.job.id = number, name
        job = Job.of(composer, composed, "hydra.sweep.dir", self.store)
        subdir = composer.select(composed, "hydra.sweep.subdir")
        if self.folder not in (folder := (self.folder / subdir).resolve()).parents:
            raise UserError(f"hydra.sweep.subdir={subdir}: a job's folder must lie inside the sweep's.")
        return dataclasses.replace(
            job, folder=folder, origin=dataclasses.replace(job.origin, group=self.group)
        )

    def save(self, **more: Any) -> None:
        self.record |= {"group": self.group, **dataclasses.asdict(self.launcher), **more}
        mark_sweep(self.folder, self.record)
        write_record(self.folder / SWEEP, self.record)

    @contextlib.contextmanager
    def underway(self) -> Iterator[None]:
        """Holds the folder, and ends with the table. A signal lets go of it, which stops local jobs."""
        with contextlib.ExitStack() as hold:
            hold.enter_context(claimed(self.folder))
            if self.launcher.on_slurm and (jobs := slurm.jobs_of(self.folder)) and slurm.any_queued(jobs):
                raise UserError(f"Slurm still has jobs of {self.folder}. Let them end, or scancel them.")
            with Interruption(hold.close) as self.interruption:
                with self.launcher.multirun_callbacks(self.folder):
                    yield
                runs = self.runs()
                over = self.concluded
                if over is None:
                    over = all(run.state == "finished" for run in runs)
                verb = "report" if over else "resume"
                print(table(runs, self.folder), f"Sweep folder: {shorten(self.folder)}", sep="\n")
                print(f"Next: {command(verb, self.folder)}", flush=True)

    def finish(self, folders: Sequence[Path]) -> None:
        waiting = []
        for folder in folders:
            try:
                reopen_if_damaged(folder)
                if (run := read_run(folder)).state != "finished":
                    refuse_restart(folder, run.result)
                    waiting.append(folder)
            except UserError as error:
                log.warning("%s", error)
        if waiting and not self.interruption:
            log.info("Running %d of %d jobs in %s", len(waiting), len(folders), shorten(self.folder))
            self._launch(waiting)

    def _launch(self, folders: Sequence[Path]) -> None:
        """Returns when no job is at work any more; on Slurm also at a signal, which leaves the jobs there."""
        launcher, stop = self.launcher, self.interruption.__bool__
        if any(map(_is_on_hardware, folders)):
            self._launch_in_turn(folders)
            return
        at_once = launcher.parallel_jobs(len(folders))
        if (n_jobs := launcher.launcher.get("n_jobs")) is not None:
            if at_once > 1:
                shapes = schedule.by_shape(folders)
                folders = schedule.in_turns(shapes)
                at_once = schedule.jobs_at_once(shapes, at_once, n_jobs > 0, stop)
            launcher = launcher.with_settings(n_jobs=at_once)
        elif launcher.is_basic and len(folders) > 1 and not self._suggested:
            self._suggested = True
            schedule.suggest_parallel(folders, stop)
        supervisor = Supervisor(self.folder, at_once, launcher.on_slurm)
        if launcher.on_slurm:
            slurm.submit_and_wait(launcher, self.folder, folders, supervisor, stop)
            return
        self._launch_here(launcher, folders, supervisor)

    def _launch_in_turn(self, folders: Sequence[Path]) -> None:
        """A job that fails may have left the device in any state, so none follows it."""
        if self.launcher.on_slurm:
            raise UserError(NOT_ON_SLURM)
        launcher = self.launcher
        if "n_jobs" in launcher.launcher:
            launcher = launcher.with_settings(n_jobs=1)
        log.info("They run one after another, since env.real=true.")
        for folder in folders:
            self._launch_here(launcher, [folder], Supervisor(self.folder, 1, on_slurm=False))
            if self.interruption:
                return
            if read_run(folder).state != "finished":
                log.warning("%s did not finish, so the sweep stops. Check the device first.", folder.name)
                self.halted = True
                return

    def _launch_here(self, launcher: Launcher, folders: Sequence[Path], supervisor: Supervisor) -> None:
        launch, at_once = launcher.prepare(self.folder, folders, supervisor), supervisor.parallel_jobs
        try:
            with display.shown(folders, at_once) if at_once > 1 else contextlib.nullcontext():
                launch()
        except Exception as error:
            log.warning("The launcher failed: %s", error)
        while any(map(is_locked, folders)) and not self.interruption:
            time.sleep(0.2)


def _is_on_hardware(run: Path) -> bool:
    try:
        return is_real(read_config(run))
    except UserError:  # The job will fail on its config, and say why.
        return False


def open_sweep(composer: Composer, master: DictConfig) -> Sweep:
    folder = Path(composer.select(master, "hydra.sweep.dir")).expanduser().resolve()
    return Sweep(folder, Launcher.of(composer, master))


def masters_by_option(
    composer: Composer, master: DictConfig, overrides: Sequence[str], *free: str
) -> list[tuple[list[str], DictConfig]]:
    """The config under each combination of swept options. They must agree on how the sweep is run."""

    def settings(composed: DictConfig) -> dict[str, Any]:
        nodes = {key: OmegaConf.to_container(composed.hydra[key]) for key in ("launcher", "sweeper", "sweep")}
        flat = flatten(nodes, "hydra.")
        return {key: value for key, value in flat.items() if key.split(".")[2] not in free}

    first, options = settings(master), composer.swept_options(overrides, MAX_JOBS)
    masters = [(options[0], master)]
    for picked in options[1:]:
        # Hydra refuses a group that is added twice, as in `+arm=a,b +arm=b`.
        groups = {line.partition("=")[0] for line in picked}
        rest = [line for line in overrides if line.partition("=")[0] not in groups]
        masters.append((picked, composer.compose_first([*rest, *picked])))
        other = settings(masters[-1][1])
        for key in first | other:
            if first.get(key) != other.get(key):
                raise UserError(
                    f"{' '.join(picked)} and {' '.join(options[0])} differ in {key}, "
                    "so they cannot be one sweep. Give each a command of its own."
                )
    return masters
