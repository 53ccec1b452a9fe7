"""Hydra's Optuna sweeper, with our jobs as its trials. Needs the `sweeps` extra."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

# Internal: see launchers.py.
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext

# Internal: the sweeper has no public way to show its search space before it samples from it.
from hydra_plugins.hydra_optuna_sweeper._impl import create_params_from_overrides
from omegaconf import DictConfig

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.errors import explained
from rl_lab.results.runs import Run

RunTrials = Callable[[Sequence[Sequence[str]], int], list[Run]]
"""Takes each trial's overrides and the first one's number."""


def search_space(composer: Composer, overrides: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Optuna's distribution for each searched key, and the value of each fixed one."""
    composer.parse(overrides)
    with explained(composer.config_loader):
        space, fixed = create_params_from_overrides(overrides)
    return {key: values for key, values in space.items() if key not in fixed}, fixed


def run_sweeper(
    composer: Composer, master: DictConfig, overrides: list[str], storage: Any, first: int, trials: RunTrials
) -> None:
    sweeper: Any = Plugins.instance().instantiate_sweeper(
        hydra_context=HydraContext(composer.config_loader, Callbacks()), task_function=id, config=master
    )
    sweeper.sweeper.launcher, sweeper.sweeper.storage = _TrialLauncher(trials), storage
    sweeper.sweeper.job_idx = first
    sweeper.sweep(overrides)


@dataclass(frozen=True)
class _TrialLauncher:
    trials: RunTrials

    def launch(self, batch: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        return [_outcome(run) for run in self.trials(batch, initial_job_idx)]


def _outcome(run: Run) -> JobReturn:
    if run.state == "finished":
        return JobReturn(status=JobStatus.COMPLETED, _return_value=run.result["eval_return"])
    failure = ChildProcessError(f"{run.folder.name} {run.state}")
    return JobReturn([run.folder.name], status=JobStatus.FAILED, _return_value=failure)
