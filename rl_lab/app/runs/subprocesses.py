"""Calling a function in a process of its own, without importing PyTorch again for each.

The process is forked from a server that has imported PyTorch and rl-lab, and has run nothing.
multiprocessing's own fork server would rerun the user's script, keep the variables that it started with, and
skip the exit handlers by which W&B ends.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, ClassVar

import psutil

from rl_lab.core.system.signals import STOP_SIGNALS

POLL_SECONDS = 0.05
IDLE_SECONDS = 60
"""A server that has nothing to do for this long ends, and gives its memory back."""

_preloaded = ["rl_lab.app.runs.execute"]


def preload(module: str) -> None:
    """Have later processes begin with it imported. It must not start threads or CUDA."""
    if module not in _preloaded:
        _preloaded.append(module)


class Process:
    """`call()` in a new process, which inherits from this one all that a fresh Python would.

    variables: Set before any library is imported.
    owner: The server ends with this process, as it does with the caller's.
    """

    def __init__(
        self, call: Callable[[], object], variables: Mapping[str, str], owner: int | None = None
    ) -> None:
        self.returncode: int | None = None
        self._server = _Server.take(dict(variables), owner or os.getpid())
        self._server.send((_preloaded, pickle.dumps(call)))

    def wait(self, seconds: float | None = None) -> None:
        if self.returncode is None and self._server.connection.poll(seconds):
            try:
                self.returncode = self._server.connection.recv()
                self._server.put_back()
            except (EOFError, ConnectionError):
                self.returncode = self._server.end()

    def send_signal(self, number: int) -> None:
        """Through the server, which alone knows whether the process still has its id."""
        if self.returncode is None:
            self._server.send(number)


def answers(call: Callable[[], Iterable[Any]], variables: Mapping[str, str]) -> list[Any]:
    """The JSON values that `call()` yields in a process of its own, up to where that ends or crashes."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as file:
        process = Process(partial(_write_answers, call, Path(file.name)), variables)
        try:
            process.wait()
        finally:
            process.send_signal(signal.SIGKILL)
        return [json.loads(line) for line in file]


def _write_answers(call: Callable[[], Iterable[Any]], path: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with path.open("w", encoding="utf-8", buffering=1) as file:
        for answer in call():
            print(json.dumps(answer), file=file)


class _Server:
    """The caller's side. A server has one process at a time."""

    _idle: ClassVar[list["_Server"]] = []

    def __init__(self, variables: dict[str, str], owner: int) -> None:
        self.settings = (variables, owner, _inherited())
        self.connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(owner)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # It imports from where this process does, and not first from the current folder.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
            )
        self.send(variables)

    @classmethod
    def take(cls, variables: dict[str, str], owner: int) -> "_Server":
        """The last one, if a new one would be just the same."""
        if (
            cls._idle
            and cls._idle[-1].settings == (variables, owner, _inherited())
            and cls._idle[-1]._is_up()
        ):
            return cls._idle.pop()
        cls.end_idle()
        return cls(variables, owner)

    @classmethod
    def end_idle(cls) -> None:
        while cls._idle:
            server = cls._idle.pop()
            server._process.kill()
            server.end()

    def put_back(self) -> None:
        self._idle.append(self)

    def send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):  # Receiving then says how it ended.
            self.connection.send(message)

    def end(self) -> int:
        self.connection.close()
        return self._process.wait()

    def _is_up(self) -> bool:
        """Asking also starts its idle time afresh."""
        self.send(None)
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            return False


atexit.register(_Server.end_idle)


def _inherited() -> tuple[object, ...]:
    """Variables, import path, current folder, standard output and error, and cores."""
    files = [(status.st_dev, status.st_ino) for status in (Path().stat(), os.fstat(1), os.fstat(2))]
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return dict(os.environ), list(sys.path), files, cores


def _serve(connection: Connection, owner: int) -> bytes:
    """Returns only in a forked process, with its call. Raises EOFError when the server is to end."""
    # Ctrl-C and Slurm signal every process, but the server must stay to tell how its job ended.
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in STOP_SIGNALS}
    os.environ.update(connection.recv())
    while True:
        modules, call = _next_request(connection, owner)
        if sys.platform == "linux":  # macOS's own libraries do not survive a fork.
            for name in modules:
                with contextlib.suppress(Exception):  # The job meets the same error, and records it.
                    importlib.import_module(name)
        gc.freeze()  # Or each process would copy all these objects as it looked through them for garbage.
        sys.stdout.flush()
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # Until the new process can take them.
        # The only other threads are OpenBLAS's, which prepares for a fork.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            connection.close()
            for number, handler in handlers.items():
                signal.signal(number, handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        if not child:
            return call
        connection.send(_exit_code(child, connection))


def _next_request(connection: Connection, owner: int) -> tuple[list[str], bytes]:
    deadline = time.monotonic() + IDLE_SECONDS
    while True:
        if connection.poll(10 * POLL_SECONDS):
            message = connection.recv()
            if isinstance(message, tuple):
                return message
            if message is None:  # Anything else is a signal that came too late.
                deadline = time.monotonic() + IDLE_SECONDS
                connection.send(True)
        elif time.monotonic() > deadline or not psutil.pid_exists(owner):
            raise EOFError


def _exit_code(child: int, connection: Connection) -> int:
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        try:
            if connection.poll(POLL_SECONDS):
                os.kill(child, connection.recv())
        except (EOFError, ConnectionError):  # The caller has gone.
            os.kill(child, signal.SIGTERM)
            raise


if __name__ == "__main__":
    try:
        pickled = _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
    except (EOFError, ConnectionError):
        os._exit(0)  # It has nothing to tidy, and unloading PyTorch is slow.
    with contextlib.suppress(KeyboardInterrupt):
        pickle.loads(pickled)()
