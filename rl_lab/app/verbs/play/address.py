"""Where the page is served, and how to reach it from another machine."""

import errno
import logging
import os
import shlex
import socket

from rl_lab.core.errors import UserError

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8080
MAX_PORT = 65535


def free_port(asked: int | None) -> int:
    """A port that was asked for is had or refused. The default gives way to any free one, which 0 means."""
    port = DEFAULT_PORT if asked is None else asked
    if not 0 <= port <= MAX_PORT:
        raise UserError(f"--port {port}: give one from 1024 to {MAX_PORT}, or --port 0 for any free one.")
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        problem = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
        if asked is not None:
            raise UserError(
                f"--port {port}: that port {problem}. Give another, or --port 0 for any free one."
            ) from None
        log.warning("Port %s %s, so the page takes another.", port, problem)
        return 0
    return port


def directions(port: int) -> str:
    host, user = socket.gethostname(), os.environ.get("USER")
    login = f"{user}@" if user else ""
    tunnel = ["ssh", "-N", "-L", f"{port}:{LOOPBACK}:{port}"]
    # A cluster's compute node is reached through the login node that submitted the job.
    if (gateway := os.environ.get("SLURM_SUBMIT_HOST")) and gateway != host:
        tunnel += ["-J", login + gateway]
    return (
        f"Open http://{LOOPBACK}:{port}\n"
        f"From another machine, first run there: {shlex.join([*tunnel, login + host])}\n"
        "Ctrl-C stops it."
    )
