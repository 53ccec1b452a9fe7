"""What a launcher runs for each job: it starts the job's own process and answers for how that ends."""

import contextlib
import os
import signal
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.preflight import variables_of
from rl_lab.app.runs.subprocesses import Process, preload
from rl_lab.app.sweeps import slurm, worker
from rl_lab.core.errors import UserError
from rl_lab.core.system.signals import STOP_SIGNALS, Interruption
from rl_lab.results.runs import read_run
from rl_lab.runtime.folder import BLANK_RESULT, LOG, RESULT, BusyError, is_locked, locked, write_record

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Supervisor:
    """Jobs on this machine go on only while the process that launched them holds the sweep's lock."""

    sweep: Path
    parallel_jobs: int
    on_slurm: bool
    launcher: int = field(default_factory=os.getpid)

    def __call__(self, folder: Path) -> float | None:
        if os.getpid() != self.launcher:
            _outlive_signals()
        with Interruption() as interruption:
            if not self._abandoned() and read_run(folder).state != "finished":
                self._supervise(folder, interruption)
            run = read_run(folder)
            if self.on_slurm and run.state == "finished":
                interruption.received.clear()
            elif self.on_slurm and signal.SIGTERM in interruption.received and slurm.is_preempted():
                signal.raise_signal(signal.SIGUSR2)  # On which submitit requeues.
        return run.result.get("eval_return")

    def _abandoned(self) -> bool:
        return not self.on_slurm and not is_locked(self.sweep)

    def _supervise(self, folder: Path, interruption: Interruption) -> None:
        variables = {}
        with contextlib.suppress(UserError):  # The job meets the same mistake, and says so.
            variables = variables_of(Origin.read(folder))
        shared_terminal, quiet = os.getpid() != self.launcher, self.parallel_jobs > 1
        job = partial(worker.main, folder, self.parallel_jobs, shared_terminal, quiet)
        child = Process(job, variables, owner=os.getpid() if self.on_slurm else self.launcher)
        stopping = False
        while child.returncode is None:
            child.wait(POLL_SECONDS)
            if not stopping and (interruption or self._abandoned()):
                stopping = True
                child.send_signal(signal.SIGTERM)
        run = read_run(folder)
        if not stopping and (run.state == "dead" or (child.returncode and run.state != "finished")):
            _record_failure(folder, child.returncode)
        if run.result.get("compile"):  # The import takes seconds, which a sweep of eager jobs is spared.
            preload("rl_lab.core.compile.native")


def _outlive_signals() -> None:
    """If one of joblib's idle workers died of Ctrl-C, joblib would kill the jobs that are still saving."""
    for number in STOP_SIGNALS:
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, lambda *_: None)


def _record_failure(folder: Path, code: int) -> None:
    how = f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
    hint = "Lack of memory is the usual cause." if code == -signal.SIGKILL else f"See {LOG}."
    failure = {"status": "failed", "error": f"The job's process {how}. {hint}"}
    with contextlib.suppress(BusyError, OSError), locked(folder):
        write_record(folder / RESULT, BLANK_RESULT | read_run(folder).result | failure)
