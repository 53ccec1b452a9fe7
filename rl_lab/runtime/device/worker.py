"""The one process that holds a device. Whatever ends it, even the death of the run's own, it calls `close()`.

A thread would not do: it would wait for the GIL behind updates and saves, and die with the learner.
"""

import contextlib
import gc
import json
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

from rl_lab.core.errors import UserError
from rl_lab.envs.adapters.device import DeviceEnv, DeviceStep
from rl_lab.envs.adapters.stand_in import DeviceDescription
from rl_lab.envs.build import EnvSettings, Factory, build_device_env
from rl_lab.envs.extras import deployment
from rl_lab.runtime.device.journal import JournalWriter
from rl_lab.runtime.device.watchdog import Stopped, Watchdog
from rl_lab.runtime.evaluation import Act
from rl_lab.runtime.folder import DISK_FULL, locked

EXIT_SECONDS = 5
"""After `close()`, a driver's threads may keep the process alive for so long."""


class DeviceError(RuntimeError):
    """The device's process raised, or died."""


class Ended(NamedTuple):
    """The last message. `not_closed` says what went wrong with `close()`."""

    error: Exception | None
    not_closed: str | None = None


class Device:
    """It opens the env, sends its description, and then calls the first message: a function of this object.

    Later messages are policies, of which `newest_policy` gives the last.
    """

    env: DeviceEnv
    journal: JournalWriter

    def __init__(self, connection: Connection, settings: EnvSettings) -> None:
        self._connection, self.settings = connection, settings
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._to_close: Any = None
        self._ending = threading.Lock()
        self._watchdog = Watchdog(settings.safety, self._give_up)
        threading.Thread(target=self._receive, daemon=True).start()

    def episode(self, act: Act) -> Iterator[DeviceStep]:
        env, watchdog = self.env, self._watchdog
        watchdog.expect("The device's reset", "reset_timeout", interruptible=True)
        watchdog.raise_if_stopping()
        env.begin_episode()
        watchdog.expect("Choosing an action", "timeout")
        while True:
            action = act(env.observation, env.lengths == 0)
            watchdog.expect("The device's step", "timeout")
            watchdog.raise_if_stopping()
            step = env.take_step(action)
            watchdog.expect("Choosing an action", "timeout")
            yield step
            if step.episode:
                return

    def prepare(self, rng: np.random.Generator) -> None:
        """Call it last before the first episode."""
        self.env.start(rng)
        gc.freeze()  # A full collection over PyTorch's objects takes several control periods.
        sys.setswitchinterval(0.0005)

    def newest_policy(self) -> Any:
        """None if there is none since the last call."""
        policy = None
        while not self._messages.empty():
            policy = self._messages.get()
        return policy

    def send(self, message: Any) -> None:
        with contextlib.suppress(ConnectionError):  # The run's process has gone, which `_receive` notices.
            self._connection.send_bytes(pickle.dumps(message))

    def serve(self, factory: Factory, journal: Path) -> None:
        error = None
        with contextlib.ExitStack() as stack:
            try:
                try:
                    stack.enter_context(locked(journal.parent))  # A killed run's device may still be closing.
                    self.journal = JournalWriter(journal)
                    self._open(factory)
                    self._watchdog.wait(interruptible=True)
                    self._watchdog.raise_if_stopping()
                    self._messages.get()(self)
                finally:
                    self._watchdog.wait(interruptible=False)
            except (Stopped, KeyboardInterrupt):
                pass
            except BaseException as raised:
                error = _portable(raised)
            with self._ending:
                self._watchdog.expect("The device's close", "close_timeout")
                not_closed = self._close()
                self._watchdog.wait(interruptible=False)
                self._report(error, not_closed)
        signal.alarm(EXIT_SECONDS)

    def _open(self, factory: Factory) -> None:
        self._watchdog.expect("Opening the device", "reset_timeout")
        self._watchdog.raise_if_stopping()
        self._to_close = factory()
        self._watchdog.handle_signals()  # Some drivers, such as ROS's, install their own.
        self._to_close = self.env = env = build_device_env(self._to_close, self.settings)
        needed = deployment(env.vector)
        if not env.codec.actions.categories:
            limits = {name: getattr(env.limits, name).tolist() for name in ("low", "high", "change", "rest")}
            needed["action_limits"] = limits
        plain = json.loads(json.dumps(needed))  # A checkpoint holds it.
        self.send(DeviceDescription(env.codec, plain, int(env.time_limit), env.limits.summary()))

    def _close(self) -> str | None:
        try:
            if self._to_close is not None:
                self._to_close.close()
        except Stopped:
            return "its close() did not return"
        except BaseException as error:
            return f"its close() raised {error!r}"
        return None

    def _report(self, error: Exception | None, not_closed: str | None) -> None:
        try:
            if hasattr(self, "journal"):
                self.journal.close()
        except Exception as raised:
            error = error or _portable(raised)
        self.send(Ended(error or self._watchdog.failure, not_closed))

    def _give_up(self) -> None:
        """The main thread is stuck, so this one closes the device and ends the process."""
        outcome: list[str | None] = []
        if self._ending.acquire(blocking=False):
            closing = threading.Thread(target=lambda: outcome.append(self._close()), daemon=True)
            closing.start()
            closing.join(self.settings.safety.close_timeout)
        self._report(None, outcome[0] if outcome else "its close() did not return")
        os._exit(1)

    def _receive(self) -> None:
        """The connection ends when the run's process asks for a stop, and when it dies."""
        try:
            while True:
                self._messages.put(pickle.loads(self._connection.recv_bytes()))
        except (EOFError, OSError):
            pass
        except Exception as error:
            self._watchdog.failure = UserError(f"The device's process cannot load the policy: {error!r}")
        self._watchdog.stop()


def _portable(error: BaseException) -> Exception:
    """One that the run's process can unpickle."""
    if isinstance(error, UserError):
        return UserError(str(error))
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        return OSError(error.errno, error.strerror)
    return DeviceError("In the device's process:\n" + "".join(traceback.format_exception(error)))


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    torch.set_num_threads(1)
    with contextlib.suppress(EOFError):
        factory, settings, journal, specs = pickle.loads(connection.recv_bytes())
        gymnasium.registry.update(specs)
        Device(connection, settings).serve(factory, journal)
