"""A vector env whose envs are shared out among worker processes.

Gymnasium's AsyncVectorEnv does not fit: it takes a process for each env, and no batched simulator.
"""

import contextlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from logging.handlers import BufferingHandler
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import torch

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams
from rl_lab.core.state import pack, unpack
from rl_lab.core.system.signals import STOP_SIGNALS
from rl_lab.envs.codec.spaces import build, pick
from rl_lab.envs.vector import EPISODE_INFO, Step, VectorEnv

log = logging.getLogger(__name__)

Result = TypeVar("Result")
CLOSE_SECONDS = 5.0
"""A worker that has not closed its envs by then is killed."""


class WorkerError(RuntimeError):
    """A worker's env raised, or its process ended."""


class WorkerVectorEnv(VectorEnv):
    """Each worker builds `make(count)`, a vector env of its consecutive share of the envs."""

    def __init__(self, make: Callable[[int], VectorEnv], num_envs: int, workers: int) -> None:
        self.num_envs = num_envs
        self.workers: list[_Worker] = []
        shares = np.array_split(np.arange(num_envs), workers)
        self._owner = np.repeat(np.arange(workers), [len(share) for share in shares])
        try:
            for number, share in enumerate(shares):
                self.workers.append(_Worker(number, slice(int(share[0]), int(share[-1]) + 1)))
            pickled, streams = cloudpickle.dumps(make), _plain(GlobalStreams().state_dict())
            flush_denormals = sys.float_info.min / 2 == 0  # PyTorch has no getter for it.
            # In turn, so that constructors draw from the global generators as they would in one process.
            for worker in self.workers:
                streams = worker.ask("build", pickled, streams, worker.envs, flush_denormals)
            GlobalStreams().load_state_dict(streams)
            vars(self).update(self.workers[0].ask("describe"))
        except BaseException:
            self.close()
            raise

    def reset(self, indices: np.ndarray, seeds: Sequence[int]) -> Any:
        owners, numbers = self._owner[indices], np.array(seeds)
        asked = [(self.workers[owner], owners == owner) for owner in np.unique(owners)]
        for worker, own in asked:
            worker.send("reset", indices[own] - worker.envs.start, numbers[own].tolist())
        parts, order = [worker.receive() for worker, _ in asked], owners.argsort(kind="stable").argsort()
        return _rows(self.observation_space, _joined(self.observation_space, parts), order)

    def step(self, actions: Any) -> Step:
        for worker in self.workers:
            worker.send("step", _rows(self.action_space, actions, worker.envs))
        observations, *others = zip(*(worker.receive() for worker in self.workers), strict=True)
        reward, terminated, truncated = map(np.concatenate, others)
        return _joined(self.observation_space, observations), reward, terminated, truncated

    def set_stages(self, indices: np.ndarray, stages: Sequence[Sequence[int]]) -> None:
        for index, stage in zip(indices, stages, strict=True):
            worker = self.workers[self._owner[index]]
            worker.ask("set_stages", np.array([index - worker.envs.start]), [stage])

    def info(self, index: int) -> dict[str, Any]:
        worker = self.workers[self._owner[index]]
        return worker.ask("info", index - worker.envs.start)

    def apply(self, function: Callable[[VectorEnv], Result]) -> Result:
        """Call `function` on the first worker's vector env, whose extras are out of this process's reach."""
        return self.workers[0].ask("apply", cloudpickle.dumps(function))

    def state_dict(self) -> dict[str, Any]:
        return {"workers": [worker.ask("state_dict") for worker in self.workers]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for worker, own in zip(self.workers, state["workers"], strict=True):
            worker.ask("load_state_dict", own)

    def persistent_state(self) -> list[Any]:
        return [worker.ask("persistent_state") for worker in self.workers]

    def load_persistent_state(self, state: list[Any]) -> None:
        for worker, own in zip(self.workers, state, strict=True):
            worker.ask("load_persistent_state", own)

    def close(self) -> None:
        with contextlib.ExitStack() as stack:  # Each is ended, even on a Ctrl-C.
            for worker in self.workers:
                worker.connection.close()
                stack.callback(worker.end)


def _joined(space: Any, batches: Sequence[Any]) -> Any:
    return build(space, lambda path: np.concatenate([pick(batch, path) for batch in batches]))


def _rows(space: Any, batch: Any, rows: slice | np.ndarray) -> Any:
    return build(space, lambda path: pick(batch, path)[rows])


def _plain(state: Any) -> Any:
    """As a checkpoint would give it back. Tensors of unsigned integers cannot be pickled."""
    return unpack(pack(state))


class _Worker:
    """A fresh Python: a fork would inherit the run's lock, and a spawn would rerun the user's script.

    Messages are pickled here, since `Connection.send` would move tensors into shared memory.
    """

    def __init__(self, number: int, envs: slice) -> None:
        self.name, self.envs = f"Worker {number} (envs {envs.start} to {envs.stop - 1})", envs
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
                start_new_session=True,
            )

    def ask(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def send(self, method: str, *arguments: Any) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` says how it ended.
            self.connection.send_bytes(pickle.dumps((method, arguments)))

    def receive(self) -> Any:
        try:
            # A process that the env started may keep the pipe open after the worker's death.
            while not self.connection.poll(1):
                if self.process.poll() is not None:
                    raise EOFError
            value, failure, warnings = self.connection.recv()
        except (EOFError, OSError):
            code = self.end()
            if code < 0:
                how = f"was killed by signal {-code} ({signal.strsignal(-code)})"
            else:
                how = f"exited with code {code}"
            raise WorkerError(f"{self.name} {how}.") from None
        for warning in warnings:
            log.warning(warning)
        if isinstance(failure, UserError):
            raise failure
        if failure:
            raise WorkerError(f"{self.name} failed:\n{failure}")
        return value

    def end(self) -> int:
        """End the worker and every process that its envs started, and return its exit code."""
        if self.process.stdin and not self.process.stdin.closed:
            try:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(CLOSE_SECONDS)
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.process.pid, signal.SIGKILL)
                self.process.stdin.close()
        return self.process.wait()


class _Server:
    """The worker's side. What it has no method for goes to its vector env."""

    vector: Any = None

    def build(self, pickled: bytes, streams: Any, envs: slice, flush_denormals: bool) -> Any:
        torch.set_num_threads(1)
        torch.set_flush_denormal(flush_denormals)  # As in the run's own process, or results could differ.
        make = cloudpickle.loads(pickled)
        GlobalStreams().load_state_dict(streams)
        self.vector = make(envs.stop - envs.start)
        streams = _plain(GlobalStreams().state_dict())
        GlobalStreams().seed(np.random.randint(2**31) + envs.start)  # Give each worker its own seed.
        return streams

    def describe(self) -> dict[str, Any]:
        names = ("observation_space", "action_space", "exact_state", "truncates", "has_curriculum")
        return {name: getattr(self.vector, name) for name in names}

    def apply(self, pickled: bytes) -> Any:
        return cloudpickle.loads(pickled)(self.vector)

    def info(self, index: int) -> dict[str, Any]:
        """Only what training reads. The rest may be large, or impossible to pickle."""
        return {key: value for key, value in self.vector.info(index).items() if key in EPISODE_INFO}

    def state_dict(self) -> dict[str, Any]:
        return _plain(self.vector.state_dict())

    def serve(self, connection: Connection) -> None:
        logging.getLogger("rl_lab").addHandler(warnings := BufferingHandler(sys.maxsize))
        while True:
            method, arguments = connection.recv()
            try:
                value = (getattr(self, method, None) or getattr(self.vector, method))(*arguments)
                # Skip the warnings of a build: building the evaluation env logs the same ones.
                said = [record.getMessage() for record in warnings.buffer if method != "build"]
                connection.send_bytes(pickle.dumps((value, None, said)))
            except (Exception, SystemExit) as error:
                failure = UserError(str(error)) if isinstance(error, UserError) else traceback.format_exc()
                connection.send((None, failure, []))
            warnings.buffer.clear()


def _end_with_the_run() -> None:
    """Standard input closes however the run's process ends, even while an env's step hangs."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _main(descriptor: int) -> None:
    for number in STOP_SIGNALS:  # Slurm sends them to every process, but the run needs its workers to save.
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass to the processes that an env starts.
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    server = _Server()
    with contextlib.suppress(EOFError, ConnectionError):
        server.serve(Connection(descriptor))
    if server.vector:
        server.vector.close()


if __name__ == "__main__":
    _main(int(sys.argv[1]))
