"""Training the run in a folder, from wherever it has got to."""

import contextlib
import dataclasses
import functools
import logging
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

from rl_lab.app.console import farewell
from rl_lab.app.hydra.variables import scrub
from rl_lab.app.runs.assets.other_runs import copy_for_upload
from rl_lab.app.runs.assets.used_code import keep_code, record_edits
from rl_lab.app.runs.build import Workload, assemble, choose_execution, dry_run
from rl_lab.app.runs.episodes import Player
from rl_lab.app.runs.filming import film_evaluation
from rl_lab.app.runs.load import load_policy
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.schema import Plan, plan
from rl_lab.app.runs.stored import (
    refuse_restart,
    reopen_if_damaged,
    rewrite_config,
    runnable_config,
    saved_step,
)
from rl_lab.app.runs.transfer.init import warm_start
from rl_lab.app.runs.transfer.teacher import give_teacher
from rl_lab.core.errors import UserError, memory_explained
from rl_lab.core.meaning import WHAT_ROWS_MEAN, compare
from rl_lab.core.meaning import summarise as summarise_differences
from rl_lab.core.seeding import GlobalStreams, stream
from rl_lab.core.signals import Interruption
from rl_lab.envs.build import build_eval_env
from rl_lab.envs.codec import Codec
from rl_lab.results.runs import read_run
from rl_lab.runtime.baselines import affordable_episodes, against_constant_action, against_standing_still
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.continuity import continued
from rl_lab.runtime.evaluation import summarise
from rl_lab.runtime.folder import (
    BLANK_RESULT,
    DISK_FULL,
    KEPT_CODE,
    LOG,
    METRICS,
    RESULT,
    claimed,
    read_config,
    unwritable,
    write_record,
)
from rl_lab.runtime.loggers import GuardedLogger, RunInfo
from rl_lab.runtime.loop import Training
from rl_lab.runtime.metrics import MetricsFile
from rl_lab.runtime.progress import Progress
from rl_lab.runtime.provenance import provenance

log = logging.getLogger(__name__)

RESULT_SECONDS = 2.0
"""The least time between two updates of result.json while training."""


def execute_here(folder: Path, workload: Workload | None = None) -> float | None:
    """Train in this process, which saves on a signal, and say how it ended."""
    reopen_if_damaged(folder)
    with Interruption() as interruption:
        with Origin.read(folder).restored():
            execute(folder, interruption.__bool__, workload=workload)
        run = read_run(folder)
        print(farewell(run), flush=True)
    return run.result["eval_return"]


def execute(
    folder: Path,
    stop: Callable[[], bool],
    parallel_jobs: int = 1,
    shared_terminal: bool = False,
    workload: Workload | None = None,
) -> None:
    """Train until the end or until `stop()`. Whatever is raised is in result.json too.

    Call it inside the run's `Origin.restored()`. `workload` is from a dry run that was already made.
    """
    if read_run(folder).state == "finished":
        return
    with claimed(folder):
        if (run := read_run(folder)).state != "finished":
            refuse_restart(folder, run.result)
            with _log_file(folder), GlobalStreams().undisturbed():
                _Segment(folder, stop, parallel_jobs, shared_terminal).run(workload)


def restore(training: Training, saved: dict[str, Any]) -> None:
    if "training" not in saved:
        raise UserError(
            "This checkpoint holds only a policy, as a W&B artifact does. Resume the run's own folder."
        )
    trained, offered = Codec.from_state(saved["codec"]).meaning, training.env.codec.meaning
    changed = ", ".join(sorted(difference.name for difference in compare(trained, offered, ["layout"])))
    if changed := changed or summarise_differences(compare(trained, offered, WHAT_ROWS_MEAN)):
        raise UserError(
            f"The env has changed since the checkpoint was saved. It differs in: {changed}. "
            "Undo the change, or train in a new folder."
        )
    training.load_state_dict(saved.pop("training"))  # Not kept: it holds a copy of the replay.


class _Segment:
    """One process's stretch of work on a run."""

    def __init__(
        self, folder: Path, stop: Callable[[], bool], parallel_jobs: int, shared_terminal: bool
    ) -> None:
        self.folder, self.stop, self.parallel_jobs = folder, stop, parallel_jobs
        self.bar = sys.stderr.isatty() and not shared_terminal
        runnable_config(folder)  # Nothing is written to a run that is refused.
        rewrite_config(folder, {})
        self.config, self.origin = runnable_config(folder, quiet=True), Origin.read(folder)
        self.label = folder.name if self.origin.group else str(read_config(folder).get("name"))
        earlier = read_run(folder).result
        self.result = (
            BLANK_RESULT | earlier | provenance() | {"pid": os.getpid(), "saved_step": saved_step(earlier)}
        )
        self.checkpoints = Checkpoints(folder)
        self.result["segments"] = self.result.get("segments", 0) + 1
        self.training: Training | None = None
        self.logger: GuardedLogger | None = None

    def run(self, workload: Workload | None) -> None:
        try:
            self._record("running")
            with memory_explained():
                self._record("finished" if self._train(workload) else "interrupted")
        except KeyboardInterrupt:
            self._record("interrupted")
            raise
        except BaseException as error:  # An env may call sys.exit.
            full = isinstance(error, OSError) and error.errno in DISK_FULL
            shown = unwritable(self.folder, cast(OSError, error)) if full else error
            with contextlib.suppress(OSError):  # On a full disk the run is left dead, which resumes alike.
                self._record("failed", str(shown) if isinstance(shown, UserError) else traceback.format_exc())
            if isinstance(error, SystemExit):
                raise RuntimeError(f"The run's code called sys.exit({error.code!r}).") from error
            raise
        finally:
            if self.logger:
                self.logger.close(self.result)

    def _train(self, workload: Workload | None) -> bool:
        checked, checkpoints = plan(self.config), self.checkpoints
        saved = checkpoints.load_latest()
        execution = choose_execution(checked, workload or dry_run(checked), self.parallel_jobs)
        if saved:
            execution = continued(self.result, execution, self.parallel_jobs)
        self.result |= dataclasses.asdict(execution) | {"steps": checked.run.steps}
        self.result |= {"offline": True} if checked.run.data.updates else {}
        with execution.applied(), contextlib.closing(assemble(checked, execution)) as training:
            if teacher := checked.run.teacher:
                give_teacher(training.agent, training.env.codec, Path(teacher))
            if saved:
                restore(training, saved)
                log.info("%s: resuming at step %s.", self.label, f"{training.step:,}")
            elif checked.run.init:
                for note in warm_start(training.agent, training.env.codec, checked.run):
                    log.warning("%s: %s", self.label, note)
            if not saved or not (self.folder / KEPT_CODE).exists():
                keep_code(self.origin, self.config)
            else:
                record_edits(self.origin)
            checkpoints.restore_best(training.best)
            self.training = training
            self._record("running")
            self.logger = GuardedLogger(checked.run.logger, self._info())
            self._loop(training, checkpoints, self.logger)
            finished = training.step >= checked.run.steps
            if finished and training.evaluation and not self.stop():
                self._warn_if_unlearned(training, checked)
            return finished

    def _warn_if_unlearned(self, training: Training, checked: Plan) -> None:
        warnings = against_standing_still(summarise(training.evaluation))
        played = training.evaluation[: affordable_episodes(training.evaluation, training.step)]
        try:
            with contextlib.ExitStack() as stack:
                env = training.eval_env
                if env.num_envs > len(played):
                    env = build_eval_env(checked.make_env, checked.env, len(played))
                    stack.callback(env.close)
                warnings += against_constant_action(env, played, stream(checked.run.seed, "evaluation"))
        except Exception as error:  # The run itself is whole.
            warnings.append(f"A constant action could not be played for comparison: {error!r}")
        for warning in warnings:
            log.warning("%s: %s", self.label, warning)

    def _loop(self, training: Training, checkpoints: Checkpoints, logger: GuardedLogger) -> None:
        progress = Progress(self.label, training.step, training.cadence.steps, self.bar)

        def log_row(row: dict[str, float]) -> None:
            if "eval/mean_reward" in row:
                film_evaluation(training.agent, training.env.codec, self.config, self.folder)
            metrics.log(row)
            logger.log(row)
            progress.log(row)
            if time.monotonic() - self._recorded > RESULT_SECONDS:
                self._record("running")

        def should_stop() -> bool:
            progress.advance(training.step)
            return self.stop()

        with (
            contextlib.closing(MetricsFile(self.folder / METRICS, training.step)) as metrics,
            progress.shown(),
        ):
            checkpoints.before_saving = metrics.sync
            training.run(checkpoints, log_row, should_stop)

    def _info(self) -> RunInfo:
        group = self.origin.group or f"{self.label}-{self.origin.id}"
        segment = self.result["segments"]
        return RunInfo(
            self.folder,
            read_config(self.folder),
            self.label,
            self.origin.id,
            group,
            segment,
            self._film,
            functools.partial(copy_for_upload, self.folder),
        )

    def _film(self, file: Path, seconds: float) -> None:
        Player(load_policy(self.folder), self.config).film(file, seconds)

    def _record(self, status: str, error: str | None = None) -> None:
        if error:  # Reports and W&B show it.
            error = scrub(error, self.origin.environment | self.origin.values)
        self.result |= {"status": status, "error": error}
        if training := self.training:
            self.result |= {
                "step": training.step,
                "saved_step": self.checkpoints.saved_step,
                "compile": training.agent.parts.compiler.enabled,  # It is given up if it fails.
                "eval_return": training.eval_return,
                "wall_seconds": training.seconds,
                "cpu_seconds": training.cpu_seconds,
            }
        write_record(self.folder / RESULT, self.result)
        self._recorded = time.monotonic()


@contextlib.contextmanager
def _log_file(folder: Path) -> Iterator[None]:
    handler: Any = logging.FileHandler(folder / LOG, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    handler.handleError = lambda record: None  # A full disk is reported once, by the run.
    logger = logging.getLogger("rl_lab")
    # Python prints warnings only while there is no handler, so the file would hide them from a script.
    added: list[Any] = [handler] if logger.hasHandlers() else [handler, logging.lastResort]
    for each in added:
        logger.addHandler(each)
    try:
        yield
    finally:
        for each in added:
            logger.removeHandler(each)
        with contextlib.suppress(OSError):
            handler.close()
