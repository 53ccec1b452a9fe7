"""Each step of a device, appended to a file as it is taken.

The learner reads its steps from there, so acting never waits for it, and a resume just reads on.
"""

import base64
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from rl_lab.core.specs import Transition
from rl_lab.core.state import Stateful
from rl_lab.envs.adapters.device import DeviceStep
from rl_lab.envs.flat import Episode

log = logging.getLogger(__name__)

_DTYPES = ("<f4", "<f4", "<f4", "<f4", "bool", "bool")
"""Of a transition's columns."""


class JournalWriter:
    """Writes on a thread of its own. A failure is raised by the next call."""

    def __init__(self, file: Path) -> None:
        self._file = file.open("a+b")
        if self._file.tell():
            self._file.seek(-1, 2)
            if self._file.read(1) != b"\n":  # A kill tore the last line.
                self._file.write(b"\n")
                self._file.flush()
        self._thread = ThreadPoolExecutor(1)
        self._failure: Exception | None = None

    def append(self, step: DeviceStep) -> None:
        self._raise_failure()
        self._thread.submit(self._write, step)

    def close(self) -> None:
        self._thread.shutdown()
        self._raise_failure()
        self._file.close()

    def _write(self, step: DeviceStep) -> None:
        try:
            self._file.write(_encoded(step))
            self._file.flush()
        except Exception as error:
            self._failure = error

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure


class JournalReader(Stateful):
    """A checkpoint holds how far it has read."""

    saved = ("offset",)

    def __init__(self, file: Path) -> None:
        self.file, self.offset = file, 0

    def read(self) -> DeviceStep | None:
        """The next step, if it has been written."""
        with self.file.open("rb") as file:
            self.offset = min(self.offset, file.seek(0, 2))  # A run may have been copied without it.
            file.seek(self.offset)
            after_gap = False
            while (line := file.readline()).endswith(b"\n"):
                self.offset += len(line)
                try:
                    step = _decoded(line)
                except (ValueError, TypeError, KeyError):
                    log.warning("%s: a damaged line is left out, and its step is lost.", self.file)
                    after_gap = True
                else:
                    return step._replace(first=step.first or after_gap)
        return None


def _encoded(step: DeviceStep) -> bytes:
    columns = [
        [column.shape, base64.b64encode(np.asarray(column, dtype).tobytes()).decode()]
        for column, dtype in zip(step.transition, _DTYPES, strict=True)
    ]
    return json.dumps(step._asdict() | {"transition": columns}, default=float).encode() + b"\n"


def _decoded(line: bytes) -> DeviceStep:
    fields = json.loads(line)
    columns = [
        np.frombuffer(base64.b64decode(text, validate=True), dtype).reshape(shape).copy()
        for (shape, text), dtype in zip(fields["transition"], _DTYPES, strict=True)
    ]
    episode = Episode(*fields["episode"]) if fields["episode"] else None
    return DeviceStep(**fields | {"transition": Transition(*columns), "episode": episode})
