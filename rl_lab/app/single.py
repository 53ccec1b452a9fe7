"""One run, in this process."""

from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.utils import JobStatus, run_job
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from rl_lab.app.checking import check
from rl_lab.app.composer import Composer, escape
from rl_lab.app.console import farewell
from rl_lab.app.orders import Order
from rl_lab.app.origin import Origin
from rl_lab.results.runs import read_run
from rl_lab.runtime.signals import Interruption


def start(composer: Composer, composed: DictConfig) -> Path:
    composed.hydra.mode = RunMode.RUN
    composer.resolve(composed)  # First, since the folder's name is made from the config.
    folder = Path(composer.select(composed, "hydra.run.dir")).expanduser().resolve()
    order = Order.of(composer, composed, folder)
    order.refuse_other_run()
    check(order)
    order.write()
    composed.hydra.run.dir = escape(str(folder))
    composed.hydra.output_subdir = None  # The run's own files hold the same, and are written under its lock.
    callbacks = Callbacks(composed)
    callbacks.on_run_start(config=composed, config_name=composer.config_name)
    context = HydraContext(composer.config_loader, callbacks)
    outcome = run_job(lambda _: finish(folder), composed, "hydra.run.dir", None, context)
    callbacks.on_run_end(config=composed, config_name=composer.config_name, job_return=outcome)
    if outcome.status == JobStatus.FAILED:
        raise outcome._return_value  # The public property would print the overrides first.
    return folder


def finish(folder: Path) -> float | None:
    with Interruption() as interruption:
        with Origin.read(folder).restored():
            from rl_lab.app.job import work

            work(folder, interruption.__bool__)
        run = read_run(folder)
        print(farewell(run), flush=True)
    return run.result["eval_return"]
