"""Lets a training loop run only when it is given a turn, so that contenders can alternate on one core."""

import json
import os
import resource
import sys
import time


class Turns:
    """Called at every step. It answers each line of input, a number of seconds, with a line of JSON."""

    def __init__(self, first_update: int, period: int) -> None:
        """A turn lasts whole `period`s of steps, so that it holds its fair share of updates."""
        self.answers = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)  # Libraries print.
        self.period = period
        self.step, self.began, self.seconds = first_update, time.perf_counter(), 0.0
        self.notes: dict[str, object] = {}
        self.spent: dict[str, float] = {}
        """Seconds of this turn in each part of a step, if the contender keeps count."""

    def __call__(self, step: int) -> None:
        elapsed, steps = time.perf_counter() - self.began, step - self.step
        if steps <= 0 or steps % self.period or elapsed < self.seconds:
            return
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        shares = {part: seconds / elapsed for part, seconds in self.spent.items()}
        answer = {"rate": steps / elapsed, "peak_bytes": peak, "shares": shares, **self.notes}
        print(json.dumps(answer), file=self.answers)
        self.spent.update(dict.fromkeys(self.spent, 0.0))
        if not (line := sys.stdin.readline()):
            sys.exit()
        self.step, self.began, self.seconds = step, time.perf_counter(), float(line)
