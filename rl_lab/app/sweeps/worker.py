"""The process in which one job of a sweep trains. It exits with 0 if it has itself recorded the outcome."""

import faulthandler
import logging
import os
import sys
import traceback
from pathlib import Path

from rl_lab.core.system.signals import Interruption

CLEAR_LINE = "\r\x1b[K"


def main(folder: Path, parallel_jobs: int, shared_terminal: bool, quiet: bool) -> None:
    """quiet: The sweep shows the progress of all its jobs."""
    server = os.getppid()  # It ends with the process that supervises this job.
    with Interruption() as interruption:
        from rl_lab.app.console import show_log
        from rl_lab.app.runs.origin import Origin
        from rl_lab.core.errors import UserError
        from rl_lab.results.runs import read_run
        from rl_lab.runtime.folder import LOG, BusyError

        show_log()
        # On a terminal, a line takes the place of the sweep's bar, which is then drawn again below it.
        new_line = CLEAR_LINE if quiet and sys.stderr.isatty() else ""
        if quiet:
            for handler in logging.getLogger().handlers:
                handler.addFilter(_is_news)
                handler.setFormatter(logging.Formatter(f"{new_line}%(message)s"))

        def should_stop() -> bool:
            return bool(interruption) or os.getppid() != server

        try:
            with (folder / LOG).open("ab") as log, Origin.read(folder).restored():
                faulthandler.enable(log, all_threads=False)  # Where in Python a crash in C happened.
                from rl_lab.app.runs.execute import execute

                execute(folder, should_stop, parallel_jobs, shared_terminal)
        except Exception as error:
            reason = error if isinstance(error, UserError) else traceback.format_exc()
            print(f"{new_line}{folder.name}: {reason}", file=sys.stderr)
            if not isinstance(error, BusyError) and read_run(folder).result.get("pid") != os.getpid():
                sys.exit(1)
        finally:
            faulthandler.disable()
            interruption.received.clear()


def _is_news(record: logging.LogRecord) -> bool:
    """A warning, or why the bar stands still. train.log has every line."""
    return record.levelno >= logging.WARNING or record.name == "rl_lab.core.compile.compiler"
