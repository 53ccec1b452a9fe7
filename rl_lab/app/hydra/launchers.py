"""Handing run folders that are already written to Hydra's launchers and callbacks."""

import contextlib
import copy
import dataclasses
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

# Internal: a launcher needs a HydraContext, which needs this class, and only @hydra.main makes one.
from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus, run_job
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from rl_lab.app.hydra.composer import Composer, escape
from rl_lab.core.errors import UserError, import_extra
from rl_lab.runtime.folder import read_config

SUBMITIT = ".submitit"

Task = Callable[[Path], float | None]
"""Trains the run in a folder, and gives its return."""


def run_here(composer: Composer, composed: DictConfig, folder: Path, task: Task) -> None:
    """One run in this process, between Hydra's callbacks. Raises what the task raises."""
    composed.hydra.run.dir = escape(str(folder))
    composed.hydra.job.chdir = False  # The run's origin sees to that, on a resume too.
    composed.hydra.output_subdir = None  # The run's own files hold the same, and are written under its lock.
    callbacks = Callbacks(composed)
    callbacks.on_run_start(config=composed, config_name=composer.config_name)
    context = HydraContext(composer.config_loader, callbacks)
    outcome = run_job(lambda _: task(folder), composed, "hydra.run.dir", None, context)
    callbacks.on_run_end(config=composed, config_name=composer.config_name, job_return=outcome)
    if outcome.status == JobStatus.FAILED:
        raise outcome._return_value  # The public property would print the overrides first.


@dataclass(frozen=True)
class Launcher:
    """`hydra.launcher` and `hydra.callbacks` as plain values, which a sweep's folder keeps for resuming."""

    launcher: dict[str, Any]
    callbacks: dict[str, Any]

    @classmethod
    def of(cls, composer: Composer, composed: DictConfig) -> Self:
        settings = copy.deepcopy(composed)
        if "submitit_folder" in settings.hydra.launcher:
            settings.hydra.launcher.submitit_folder = SUBMITIT
        return cls(*(composer.select(settings, f"hydra.{key}") for key in ("launcher", "callbacks")))

    @property
    def on_slurm(self) -> bool:
        return self.launcher["_target_"].endswith(".SlurmLauncher")

    @property
    def is_basic(self) -> bool:
        return self.launcher["_target_"].endswith(".BasicLauncher")

    def require_installed(self) -> None:
        if self.launcher["_target_"].startswith("hydra_plugins."):
            import_extra(self.launcher["_target_"].rpartition(".")[0], "sweeps")
        if self.on_slurm and not shutil.which("sbatch"):
            raise UserError(
                "hydra/launcher=submitit_slurm: there is no sbatch here. "
                "Run this on the cluster's login node, or use hydra/launcher=joblib."
            )
        if self.launcher.get("n_jobs") == 0:
            raise UserError("hydra.launcher.n_jobs=0: give 1 or more, or -1 for as many as fit.")

    def parallel_jobs(self, jobs: int) -> int:
        """How many of so many jobs its settings let share one machine."""
        if "submitit_folder" in self.launcher:
            return 1 if self.on_slurm else jobs
        wanted = self.launcher.get("n_jobs")
        return 1 if wanted is None else min(jobs, import_extra("joblib", "sweeps").effective_n_jobs(wanted))

    def with_settings(self, **settings: Any) -> Self:
        return dataclasses.replace(self, launcher=self.launcher | settings)

    def config(self, sweep: Path) -> DictConfig:
        config = Composer().compose_config(None, [], RunMode.RUN)
        config.hydra.mode, config.hydra.output_subdir = RunMode.MULTIRUN, None
        config.hydra.launcher, config.hydra.callbacks = escape(self.launcher), escape(self.callbacks)
        config.hydra.sweep.dir = escape(str(sweep))
        return config

    @contextlib.contextmanager
    def multirun_callbacks(self, sweep: Path) -> Iterator[None]:
        callbacks = Callbacks(config := self.config(sweep))
        callbacks.on_multirun_start(config=config, config_name=None)
        yield
        callbacks.on_multirun_end(config=config, config_name=None)

    def prepare(self, sweep: Path, folders: Sequence[Path], task: Task) -> Callable[[], object]:
        """A call that launches `task` on each folder, and returns when Hydra's launcher does."""
        config = self.config(sweep)
        if "submitit_folder" in self.launcher:
            config.hydra.launcher.submitit_folder = escape(str(sweep / SUBMITIT / "%j"))
        jobs: Any = _WrittenJobs(sweep, task)
        launcher = Plugins.instance().instantiate_launcher(
            HydraContext(jobs, Callbacks(config)), jobs, config
        )
        names = [[str(folder.relative_to(sweep))] for folder in folders]
        return lambda: launcher.launch(names, initial_job_idx=0)


@dataclass(frozen=True)
class _WrittenJobs:
    """Hydra's config loader and task function: a job is what was checked, not what the YAML says later."""

    sweep: Path
    task: Task

    def load_sweep_config(self, master: DictConfig, job: Sequence[str]) -> DictConfig:
        config = copy.deepcopy(master)
        config.hydra.sweep.subdir = escape(job[0])
        OmegaConf.set_struct(config, False)
        config.merge_with(escape(read_config(self.sweep / job[0])))
        return config

    def __call__(self, _: object) -> float | None:
        return self.task(self.sweep / HydraConfig.get().sweep.subdir)
