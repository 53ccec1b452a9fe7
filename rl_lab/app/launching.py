"""Handing prepared run folders to one of Hydra's launchers."""

import copy
import logging
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from rl_lab.app import slurm
from rl_lab.app.composer import Composer, escape
from rl_lab.app.supervisor import Supervisor
from rl_lab.core.errors import UserError, import_extra
from rl_lab.runtime.folder import is_locked, read_config

log = logging.getLogger(__name__)

QUEUE_SECONDS = 10
"""Between two looks at Slurm's queue."""
SUBMITIT = ".submitit"


@dataclass(frozen=True)
class Launch:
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

    def require_launcher(self) -> None:
        if self.launcher["_target_"].startswith("hydra_plugins."):
            import_extra(self.launcher["_target_"].rpartition(".")[0], "sweeps")
        if self.on_slurm and not shutil.which("sbatch"):
            raise UserError(
                "hydra/launcher=submitit_slurm: there is no sbatch here. "
                "Run this on the cluster's login node, or use hydra/launcher=joblib."
            )
        if self.launcher.get("n_jobs") == 0:
            raise UserError("hydra.launcher.n_jobs=0: give 1 or more, or -1 for one a core.")

    def config(self, sweep: Path) -> DictConfig:
        config = Composer().compose_config(None, [], RunMode.RUN)
        config.hydra.mode, config.hydra.output_subdir = RunMode.MULTIRUN, None
        config.hydra.launcher, config.hydra.callbacks = escape(self.launcher), escape(self.callbacks)
        config.hydra.sweep.dir = escape(str(sweep))
        return config

    def run(self, sweep: Path, folders: Sequence[Path], stop: Callable[[], bool]) -> None:
        """Returns when no job is at work any more; on Slurm also at `stop()`, which leaves the jobs there."""
        config, parallel = self.config(sweep), 1
        if "submitit_folder" in self.launcher:
            config.hydra.launcher.submitit_folder = escape(str(sweep / SUBMITIT / "%j"))
            parallel = 1 if self.on_slurm else len(folders)
        elif (wanted := self.launcher.get("n_jobs")) is not None:
            parallel = min(len(folders), import_extra("joblib", "sweeps").effective_n_jobs(wanted))
            config.hydra.launcher.n_jobs = parallel
        loader: Any = _PreparedJobs(sweep)
        launcher = Plugins.instance().instantiate_launcher(
            HydraContext(loader, Callbacks(config)), Supervisor(sweep, parallel, self.on_slurm), config
        )

        def launch() -> None:
            launcher.launch([[str(folder.relative_to(sweep))] for folder in folders], initial_job_idx=0)

        if self.on_slurm:
            _follow_queue(launch, sweep, stop)
            return
        try:
            launch()
        except Exception as error:
            log.warning("The launcher failed: %s", error)
        while any(map(is_locked, folders)) and not stop():
            time.sleep(0.2)


@dataclass(frozen=True)
class _PreparedJobs:
    """Stands in for Hydra's config loader: a job is what was checked, not what the YAML says later."""

    sweep: Path

    def load_sweep_config(self, master: DictConfig, job: Sequence[str]) -> DictConfig:
        config = copy.deepcopy(master)
        config.hydra.sweep.subdir = escape(job[0])
        OmegaConf.set_struct(config, False)
        config.merge_with(escape(read_config(self.sweep / job[0])))
        return config


def _follow_queue(launch: Callable[[], None], sweep: Path, stop: Callable[[], bool]) -> None:
    """The launcher's own wait ends at the first failed job, and for a killed one may never end."""
    errors: list[Exception] = []

    def submit() -> None:
        try:
            launch()
        except Exception as error:
            errors.append(error)

    # Where there is no sacct it would warn at every look; squeue is asked instead.
    logging.getLogger("submitit").addFilter(lambda record: "sacct" not in record.getMessage())
    earlier = slurm_jobs(sweep)
    thread = threading.Thread(target=submit, daemon=True)
    thread.start()
    while thread.is_alive() and not slurm_jobs(sweep) - earlier:
        thread.join(0.2)
    if not (jobs := slurm_jobs(sweep) - earlier):
        raise UserError(f"Slurm did not take the jobs: {errors[0]}")
    log.info("Submitted to Slurm as job %s. Ctrl-C stops the waiting, not the jobs.", " ".join(jobs))
    while True:
        for _ in range(QUEUE_SECONDS * 5):
            if stop():
                log.info("The jobs go on. To stop them: scancel %s", " ".join(jobs))
                return
            time.sleep(0.2)
        if not slurm.any_queued(jobs):
            return


def slurm_jobs(sweep: Path) -> set[str]:
    """The ids of all that was ever submitted for this sweep."""
    return {file.name.partition("_")[0] for file in (sweep / SUBMITIT).glob("[0-9]*/*_submission.sh")}
