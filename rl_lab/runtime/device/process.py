"""The run's side of the process that holds a device."""

import contextlib
import logging
import os
import pickle
import queue
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.envs.adapters.stand_in import DeviceDescription
from rl_lab.envs.build import EnvSettings, Factory, registered_specs
from rl_lab.runtime.device import worker
from rl_lab.runtime.device.journal import JournalReader
from rl_lab.runtime.device.watchdog import SIGNALS

log = logging.getLogger(__name__)

POLL_SECONDS = 0.01
NOT_CLOSED = "THE DEVICE MAY STILL BE POWERED: {}. Stop it by hand."


class DeviceProcess:
    """Opens the device, which is closed as soon as `stop()`, however busy the caller's own thread is.

    Once it has `ended`, the journal is complete and `error` says what went wrong.
    """

    def __init__(
        self, factory: Factory, settings: EnvSettings, journal: Path, stop: Callable[[], bool]
    ) -> None:
        self.safety, self.journal = settings.safety, JournalReader(journal)
        self.messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.ended = threading.Event()
        self.error: Exception | None = None
        request = cloudpickle.dumps((factory, settings, journal, registered_specs(factory)))
        journal.parent.mkdir(exist_ok=True)
        self._socket, theirs = socket.socketpair()
        self._connection = Connection(os.dup(self._socket.fileno()))
        # It inherits the mask, and so holds these signals back until it can take them.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            with theirs:
                # It keeps the terminal, since a reset may wait for Enter.
                start = f"from {worker.__name__} import main; main({theirs.fileno()})"
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", start],
                    pass_fds=[theirs.fileno()],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._send(request)
        threading.Thread(target=self._listen, args=[stop], daemon=True).start()

    def describe(self) -> DeviceDescription | None:
        """Waits until it is open. None if it was stopped before that."""
        while self.messages.empty() and not self.ended.wait(POLL_SECONDS):
            pass
        if self.messages.empty():
            self.raise_error()
            return None
        return self.messages.get()

    def announce(self, description: DeviceDescription) -> None:
        safety = self.safety
        log.info(
            "This env is hardware: keep its emergency stop at hand. %s It is closed if a step takes %g s "
            "(env.safety.timeout), or a reset %g s (env.safety.reset_timeout).",
            *(description.limits, safety.timeout, safety.reset_timeout),
        )

    def report_latencies(self, latencies: Sequence[float]) -> None:
        if latencies:
            late = sum(latency > self.safety.late for latency in latencies)
            log.log(
                logging.WARNING if late > len(latencies) / 100 else logging.INFO,
                "%d of %d actions left over %g ms after their observation (env.safety.late). "
                "99%% left within %.1f ms, and all within %.1f ms.",
                *(late, len(latencies), 1000 * self.safety.late),
                *(1000 * np.quantile(latencies, [0.99, 1])),
            )

    def send(self, message: Any) -> None:
        self._send(cloudpickle.dumps(message))

    def raise_error(self) -> None:
        if self.error:
            raise self.error

    def close(self) -> None:
        """Returns once the device is closed, or its process has given up."""
        self._ask_to_stop()
        self.ended.wait()
        self._process.wait()
        self._connection.close()
        self._socket.close()

    def _send(self, pickled: bytes) -> None:
        with contextlib.suppress(OSError):  # It has ended, and `_listen` says how.
            self._connection.send_bytes(pickled)

    def _ask_to_stop(self) -> None:
        """It then sees just what it would if this process had died."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def _listen(self, stop: Callable[[], bool]) -> None:
        try:
            self.error, not_closed = self._relay(stop) or self._death()
            if not_closed:
                log.error(NOT_CLOSED.format(not_closed))  # At once: a second error may hide this one.
                self.error = self.error or UserError(f"The device was not closed: {not_closed}.")
        except Exception as error:
            self.error = error
            self._ask_to_stop()
        finally:
            self.ended.set()

    def _relay(self, stop: Callable[[], bool]) -> worker.Ended | None:
        while True:
            if stop():
                self._ask_to_stop()
            # A process that the driver started may keep the socket open after this one's death.
            has_died = self._process.poll() is not None
            try:
                if self._connection.poll(POLL_SECONDS):
                    if isinstance(message := pickle.loads(self._connection.recv_bytes()), worker.Ended):
                        return message
                    self.messages.put(message)
                elif has_died:
                    return None
            except (EOFError, ConnectionError):
                return None

    def _death(self) -> worker.Ended:
        code = self._process.wait()
        if code == -signal.SIGALRM:
            how = "was ended, since it hung past env.safety.timeout where nothing could interrupt it"
        elif code < 0:
            how = f"was ended by {signal.Signals(-code).name}"
        else:
            how = f"exited with code {code}"
        return worker.Ended(UserError(f"The device's process {how}."), "its close() could not be called")
