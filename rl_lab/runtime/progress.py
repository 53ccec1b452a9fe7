"""Return, speed and time left: a bar on a terminal, a few plain lines anywhere else."""

import contextlib
import logging
from collections import deque
from collections.abc import Iterator, Mapping

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from rl_lab.core.compile.compiler import clock_without_compiling

log = logging.getLogger(__name__)

LINES, LONGEST_SILENCE = 10, 600
"""Without a bar: a line at each tenth of the run, and at least one in this many seconds."""
REDRAW_SECONDS, REDRAWS_AVERAGED = 0.25, 80
_BAR = "{desc} {percentage:3.0f}%|{bar}| {n:,}/{total:,}{postfix}"


class Progress:
    def __init__(self, label: str, step: int, steps: int, bar: bool) -> None:
        self._label, self._steps = label, steps
        self._return, self._error = "no return yet", ""
        self._shown = deque([(step, clock_without_compiling())], REDRAWS_AVERAGED if bar else 1)
        """The step and the time of the latest redraws, or of the last line."""
        self._bar = tqdm(
            desc=label,
            initial=min(step, steps),
            total=steps,
            bar_format=_BAR,
            dynamic_ncols=True,
            disable=not bar,
        )

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        with contextlib.nullcontext() if self._bar.disable else logging_redirect_tqdm(), self._bar:
            yield

    def advance(self, step: int) -> None:
        if not self._bar.disable:
            self._bar.n = step = min(step, self._steps)
            before, then = self._shown[-1]
            if step > before and (step == self._steps or clock_without_compiling() - then >= REDRAW_SECONDS):
                self._bar.set_postfix_str(self._status(step))

    def log(self, row: Mapping[str, float]) -> None:
        if (latest := row.get("eval/mean_reward", row.get("rollout/ep_rew_mean"))) is not None:
            self._return = f"return {latest:,.1f}"
        if "train/held_out_error" in row:
            self._error = f", held-out error {row['train/held_out_error']:.3f}"
        step, (before, then) = min(int(row["step"]), self._steps), self._shown[-1]
        if not self._bar.disable:
            self.advance(step)
        elif step > before and (
            step * LINES // self._steps > before * LINES // self._steps
            or clock_without_compiling() - then > LONGEST_SILENCE
        ):
            log.info(f"{self._label}: {step:,}/{self._steps:,}, {self._status(step)}")

    def _status(self, step: int) -> str:
        (before, then), now = self._shown[0], clock_without_compiling()
        self._shown.append((step, now))
        speed = (step - before) / (now - then)
        left = tqdm.format_interval((self._steps - step) / speed)
        return f"{self._return}{self._error}, {speed:,.0f} steps/s, {left} left"
