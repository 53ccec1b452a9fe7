"""Putting off the signals that ask a process to stop, until it has saved."""

import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
"""Slurm warns of a time limit with one of the last two."""
ECHO_SECONDS = 1.0
"""A SIGINT this soon after the first is the same one, sent to both the process and its group."""


class Interruption:
    """Notes signals while it is entered, and raises them again on leaving, for whoever handled them before.

    A second Ctrl-C is not put off.
    """

    def __init__(self, on_signal: Callable[[], None] = lambda: None) -> None:
        self.received: dict[int, float] = {}
        self._on_signal = on_signal
        self._previous: dict[int, Any] = {}

    def __bool__(self) -> bool:
        return bool(self.received)

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                    self._previous[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        for number in self.received:
            signal.raise_signal(number)

    def _note(self, number: int, _: FrameType | None) -> None:
        first = self.received.setdefault(number, time.monotonic())
        if number == signal.SIGINT and time.monotonic() - first > ECHO_SECONDS:
            raise KeyboardInterrupt
        self._on_signal()


class Signalled(BaseException):
    """What KeyboardInterrupt is to SIGINT, for the other stop signals."""

    def __init__(self, number: int) -> None:
        self.number = number


def unwind_on_signals() -> None:
    """Where a stop signal would end the process on the spot, have it raise `Signalled`."""

    def unwind(number: int, _: FrameType | None) -> None:
        raise Signalled(number)

    for number in STOP_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, unwind)
