"""The progress of jobs that run together: one bar on a terminal, a few plain lines anywhere else."""

import contextlib
import logging
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from rl_lab.results.runs import read_run
from rl_lab.runtime.folder import RESULT

log = logging.getLogger(__name__)

LOOK_SECONDS, LOOKS_KEPT = 1.0, 1200
LINES, LONGEST_SILENCE = 10, 600
"""Without a bar: a line at each tenth of the sweep, and at least one in this many seconds."""
_BAR = "{percentage:3.0f}%|{bar}| {desc}"


class Watch:
    """Reads the jobs' result.json. They start in the order of `folders`, and each counts for as much."""

    def __init__(self, folders: Sequence[Path], at_once: int) -> None:
        self._total, self._at_once = len(folders), at_once
        self._unended = {folder: _written_at(folder) for folder in folders}
        """Each with the time of its result.json before this launch, to tell an old result from a new one."""
        self._ended: Counter[str] = Counter()
        self._running = 0
        self._looks: deque[tuple[float, float]] = deque(maxlen=LOOKS_KEPT)

    def look(self, now: float) -> float:
        """The share of the work that is done."""
        self._running, partly = 0, 0.0
        for folder in list(self._unended)[: 4 * self._at_once]:  # Of thousands, few can have started.
            if _written_at(folder) == self._unended[folder]:
                continue
            run = read_run(folder)
            if run.state == "running":
                self._running += 1
                if steps := run.result.get("steps"):
                    partly += min(1, run.result["step"] / steps)
            else:
                self._ended["failed" if run.state == "dead" else run.state] += 1
                del self._unended[folder]
        self._looks.append((now, (self._ended.total() + partly) / self._total))
        return self._looks[-1][1]

    def status(self) -> str:
        parts = [f"{self._ended['finished']} of {self._total} jobs finished"]
        parts += [f"{count} {state}" for state, count in self._ended.items() if state != "finished"]
        if self._running:
            parts.append(f"{self._running} running")
        # The rate over the later half of the looks, which leaves out starting, compiling and resumed work.
        (then, before), (now, done) = self._looks[len(self._looks) // 2], self._looks[-1]
        if before < done < 1:
            parts.append(f"{tqdm.format_interval((1 - done) * (now - then) / (done - before))} left")
        return ", ".join(parts)


@contextlib.contextmanager
def shown(folders: Sequence[Path], at_once: int) -> Iterator[None]:
    watch, over = Watch(folders, at_once), threading.Event()
    thread = threading.Thread(target=_draw if sys.stderr.isatty() else _write_lines, args=(watch, over))
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _draw(watch: Watch, over: threading.Event) -> None:
    with tqdm(total=1, bar_format=_BAR, dynamic_ncols=True, leave=False) as bar:
        while not over.wait(LOOK_SECONDS):
            bar.n = watch.look(time.monotonic())
            bar.set_description_str(watch.status())


def _write_lines(watch: Watch, over: threading.Event) -> None:
    before, then = 0.0, time.monotonic()
    while not over.wait(LOOK_SECONDS):
        done = watch.look(now := time.monotonic())
        if int(done * LINES) > int(before * LINES) or now - then > LONGEST_SILENCE:
            log.info("%.0f%%: %s", 100 * done, watch.status())
            before, then = done, now


def _written_at(folder: Path) -> int | None:
    try:
        return (folder / RESULT).stat().st_mtime_ns
    except OSError:
        return None
