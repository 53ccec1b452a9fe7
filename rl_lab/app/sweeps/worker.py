"""The process in which one job of a sweep trains. It exits with 0 if it has itself recorded the outcome."""

import contextlib
import faulthandler
import os
import sys
import traceback
from pathlib import Path

from rl_lab.core.signals import Interruption


def main(folder: Path, parallel_jobs: int, shared_terminal: bool, supervisor: int) -> None:
    with Interruption() as interruption:
        from rl_lab.app.console import show_log
        from rl_lab.app.runs.origin import Origin
        from rl_lab.core.errors import UserError
        from rl_lab.results.runs import read_run
        from rl_lab.runtime.folder import LOG, BusyError

        show_log()
        try:
            with (folder / LOG).open("ab") as log, Origin.read(folder).restored():
                faulthandler.enable(log, all_threads=False)  # Where in Python a crash in C happened.
                from rl_lab.app.runs.execute import execute

                execute(
                    folder,
                    lambda: bool(interruption) or os.getppid() != supervisor,
                    parallel_jobs,
                    shared_terminal,
                )
        except Exception as error:
            print(
                f"{folder.name}: {error if isinstance(error, UserError) else traceback.format_exc()}",
                file=sys.stderr,
            )
            if not isinstance(error, BusyError) and read_run(folder).result.get("pid") != os.getpid():
                sys.exit(1)
        finally:
            faulthandler.disable()
            interruption.received.clear()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "True", int(sys.argv[4]))
