"""Getting the main thread out of a device's code, on a signal or when the device stops answering."""

import math
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from rl_lab.core.errors import UserError
from rl_lab.core.system.signals import STOP_SIGNALS
from rl_lab.envs.adapters.device import SafetySettings

SIGNALS = (*STOP_SIGNALS, signal.SIGQUIT, signal.SIGTSTP)
"""Ctrl-Z too: a suspended process would leave the device under its last action."""
POLL_SECONDS, GRACE_SECONDS = 0.05, 1.0


class Stopped(BaseException):
    """Not an Exception, so that a driver's own retries do not swallow it."""


@dataclass
class _Phase:
    name: str
    key: str
    deadline: float
    interruptible: bool


class Watchdog:
    """There are three lines of defence against a call that is overdue.

    A signal raises `Stopped` inside it. If it is stuck in C, `give_up` is called from another thread. If it
    also holds the GIL, SIGALRM ends the process.
    """

    def __init__(self, safety: SafetySettings, give_up: Callable[[], None]) -> None:
        self.safety, self._give_up = safety, give_up
        self.stopping = False
        self.failure: UserError | None = None
        self._main = threading.get_ident()
        self.wait(interruptible=False)
        self.handle_signals()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        threading.Thread(target=self._watch, daemon=True).start()

    def handle_signals(self) -> None:
        for number in SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._on_signal)

    def expect(self, name: str, key: str, interruptible: bool = False) -> None:
        """What comes next may take `env.safety.KEY` seconds. A stop waits for it, unless `interruptible`."""
        seconds = getattr(self.safety, key)
        self._phase = _Phase(name, key, time.monotonic() + seconds, interruptible)
        signal.alarm(math.ceil(seconds + self.safety.close_timeout + 3 * GRACE_SECONDS))

    def wait(self, interruptible: bool) -> None:
        """What comes next has no time limit."""
        self._phase = _Phase("", "", math.inf, interruptible)
        signal.alarm(0)

    def stop(self) -> None:
        """From any thread."""
        self.stopping = True
        if self._phase.interruptible:
            signal.pthread_kill(self._main, signal.SIGUSR2)

    def raise_if_stopping(self) -> None:
        if self.stopping:
            raise Stopped

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self.stopping = True
        if self._phase.interruptible:
            self._phase.interruptible = False  # A second signal must not break into the cleanup.
            raise Stopped

    def _watch(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            if time.monotonic() < (phase := self._phase).deadline:
                continue
            self.failure = self.failure or UserError(
                f"{phase.name} took longer than env.safety.{phase.key}={getattr(self.safety, phase.key):g} "
                "seconds. Check the device and its link, or raise that."
            )
            phase.interruptible = True
            self.stop()
            time.sleep(GRACE_SECONDS)
            if self._phase is phase:
                self._give_up()
