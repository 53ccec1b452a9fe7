"""Keeps what simulators write from C off the user's terminal, and out of their folder."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

from rl_lab.core.errors import import_extra


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Discard whatever is written to the standard output and error descriptors."""

    def flush() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        ctypes.CDLL(None).fflush(None)

    flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    sink = os.open(os.devnull, os.O_WRONLY)
    try:
        for descriptor in saved:
            os.dup2(sink, descriptor)
        yield
    finally:
        flush()
        os.close(sink)
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


def quiet_mujoco(*, console: bool) -> None:
    """Stop MuJoCo writing its warnings to MUJOCO_LOG.TXT, and printing them unless `console`."""
    config = import_extra("mujoco", "mujoco").MjLogConfig.get()
    config.logto_file, config.logto_console = False, console
    config.set()
