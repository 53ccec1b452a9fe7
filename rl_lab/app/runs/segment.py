"""One process's stretch of work on a run: building it, restoring it and training it."""

import contextlib
import dataclasses
import functools
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rl_lab.app.runs.assets.other_runs import copy_for_upload
from rl_lab.app.runs.assets.used_code import keep_code, record_edits
from rl_lab.app.runs.build import Workload, assemble, choose_execution, dry_run, restore
from rl_lab.app.runs.device import assemble_on, check_unopened, rehearse, with_stand_in
from rl_lab.app.runs.episodes import Player
from rl_lab.app.runs.filming import film_evaluation
from rl_lab.app.runs.load import load_policy
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.result_file import ResultFile
from rl_lab.app.runs.schema import Plan, plan
from rl_lab.app.runs.stored import (
    rewrite_config,
    runnable_config,
)
from rl_lab.app.runs.transfer.init import warm_start
from rl_lab.app.runs.transfer.teacher import give_teacher
from rl_lab.app.runs.unused import refuse_unused_std
from rl_lab.core.errors import memory_explained
from rl_lab.core.seeding import stream
from rl_lab.envs.build import build_eval_env
from rl_lab.robots.model.convex import keep_convex_parts
from rl_lab.runtime.baselines import affordable_episodes, against_constant_action, against_standing_still
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.continuity import continued
from rl_lab.runtime.device.process import DeviceProcess
from rl_lab.runtime.device.training import DeviceTraining
from rl_lab.runtime.evaluation import summarise
from rl_lab.runtime.execution import Execution
from rl_lab.runtime.folder import (
    JOURNAL,
    KEPT,
    KEPT_CODE,
    METRICS,
    read_config,
)
from rl_lab.runtime.loggers import GuardedLogger, RunInfo
from rl_lab.runtime.loop import Training
from rl_lab.runtime.metrics import MetricsFile
from rl_lab.runtime.progress import Progress

log = logging.getLogger(__name__)


class Segment:
    def __init__(
        self, folder: Path, stop: Callable[[], bool], parallel_jobs: int, shared_terminal: bool
    ) -> None:
        self.folder, self.stop, self.parallel_jobs = folder, stop, parallel_jobs
        self.bar = sys.stderr.isatty() and not shared_terminal
        runnable_config(folder)  # Nothing is written to a run that is refused.
        rewrite_config(folder, {})
        self.config, self.origin = runnable_config(folder, quiet=True), Origin.read(folder)
        self.label = folder.name if self.origin.group else str(read_config(folder).get("name"))
        self.result, self.checkpoints = ResultFile(folder, self.origin), Checkpoints(folder)
        self.logger: GuardedLogger | None = None

    def run(self, workload: Workload | None) -> None:
        try:
            self.result.write("running")
            with memory_explained():
                finished = self._train(workload)
            self.result.write("finished" if finished else "interrupted")
        except KeyboardInterrupt:
            self.result.write("interrupted")
            raise
        except BaseException as error:  # An env may call sys.exit.
            self.result.write_failure(error)
            if isinstance(error, SystemExit):
                raise RuntimeError(f"The run's code called sys.exit({error.code!r}).") from error
            raise
        finally:
            if self.logger:
                self.logger.close(self.result.values)

    def _train(self, workload: Workload | None) -> bool:
        checked, saved = plan(self.config), self.checkpoints.load_latest()
        if checked.env.real:
            return self._train_on_device(checked, saved)
        execution = self._execution(checked, workload or dry_run(checked), bool(saved), self.parallel_jobs)
        with execution.applied(), contextlib.closing(assemble(checked, execution)) as training:
            keep_convex_parts(self.folder / KEPT)
            self._take_up(training, checked, saved)
            self._loop(training, checked)
            if training.finished and training.evaluation and not self.stop():
                self._warn_if_unlearned(training, checked)
            return training.finished

    def _train_on_device(self, checked: Plan, saved: dict[str, Any] | None) -> bool:
        """Only an open device tells its spaces. It is not reset until all that needs them is ready."""
        check_unopened(checked, is_new=False)
        device = DeviceProcess(checked.make_env, checked.env, self.folder / JOURNAL, self.stop)
        with contextlib.closing(device):
            if not (description := device.describe()):
                return False
            if offline := checked.run.data.updates:
                device.close()
                device.raise_error()
            checked = with_stand_in(checked, description)
            refuse_unused_std(checked, description.codec.spec())
            # It shares the cores with the device's process, as with another job.
            execution = self._execution(checked, dry_run(checked), bool(saved), 1 if offline else 2)
            with execution.applied():
                if not offline:
                    rehearse(checked, execution)
                training = assemble_on(device, checked, execution)
                self._take_up(training, checked, saved)
                if isinstance(training, DeviceTraining):
                    training.catch_up()
                    device.announce(description)
                self._loop(training, checked)
            return training.finished

    def _execution(self, checked: Plan, workload: Workload, resumed: bool, parallel_jobs: int) -> Execution:
        execution = choose_execution(checked, workload, parallel_jobs, resumed)
        if resumed:
            execution = continued(self.result.values, execution, parallel_jobs)
        self.result.values |= dataclasses.asdict(execution) | {"steps": checked.run.steps}
        if checked.run.data.updates:
            self.result.values["offline"] = True
        return execution

    def _take_up(self, training: Training, checked: Plan, saved: dict[str, Any] | None) -> None:
        """Bring new objects to where the run stands: its checkpoint, or else its `init`."""
        if teacher := checked.run.teacher:
            give_teacher(training.agent, training.env.codec, Path(teacher))
        if saved:
            restore(training, saved)
            log.info("%s: resuming at step %s.", self.label, f"{training.step:,}")
        elif checked.run.init:
            for note in warm_start(training.agent, training.env.codec, checked.run):
                log.warning("%s: %s", self.label, note)
        if saved and (self.folder / KEPT_CODE).exists():
            record_edits(self.origin)
        else:
            keep_code(self.origin, self.config)
        self.checkpoints.restore_best(training.best)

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

    def _loop(self, training: Training, checked: Plan) -> None:
        checkpoints = self.checkpoints
        self.result.follow(training, checkpoints)
        self.result.write("running")
        self.logger = logger = GuardedLogger(checked.run.logger, self._info())
        progress = Progress(self.label, training.step, training.cadence.steps, self.bar)

        def log_row(row: dict[str, float]) -> None:
            if "eval/mean_reward" in row:
                film_evaluation(training.agent, training.env.codec, self.config, self.folder)
            metrics.log(row)
            logger.log(row)
            progress.log(row)
            self.result.refresh()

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
        segment = self.result.values["segments"]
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
