"""Return, speed and time left: a bar on a terminal, a few plain lines anywhere else."""

import contextlib
import logging
import time
from collections.abc import Iterator, Mapping

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

log = logging.getLogger(__name__)

LINES, LONGEST_SILENCE = 10, 600
"""Without a bar: a line at each tenth of the run, and at least one in this many seconds."""
_BAR = "{desc} {percentage:3.0f}%|{bar}| {n:,}/{total:,}{postfix}, {rate_noinv_fmt}, {remaining} left"


class Progress:
    def __init__(self, label: str, step: int, steps: int, bar: bool) -> None:
        self._label, self._steps = label, steps
        self._return = "no return yet"
        self._last_line = (step, time.monotonic())
        self._bar = tqdm(
            desc=label,
            initial=min(step, steps),
            total=steps,
            unit=" steps",
            bar_format=_BAR,
            miniters=1,
            mininterval=0.25,
            smoothing=0.05,
            dynamic_ncols=True,
            disable=not bar,
        )

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        with contextlib.nullcontext() if self._bar.disable else logging_redirect_tqdm(), self._bar:
            yield

    def advance(self, step: int) -> None:
        self._bar.update(min(step, self._steps) - self._bar.n)

    def log(self, row: Mapping[str, float]) -> None:
        if (latest := row.get("eval/mean_reward", row.get("rollout/ep_rew_mean"))) is not None:
            self._return = f"return {latest:,.1f}"
        step, now = min(int(row["step"]), self._steps), time.monotonic()
        before, then = self._last_line
        if not self._bar.disable:
            self._bar.set_postfix_str(self._return, refresh=False)
            self.advance(step)
        elif step * LINES // self._steps > before * LINES // self._steps or now - then > LONGEST_SILENCE:
            speed = (step - before) / (now - then)
            left = tqdm.format_interval((self._steps - step) / speed)
            log.info(
                f"{self._label}: {step:,}/{self._steps:,}, {self._return}, {speed:,.0f} steps/s, {left} left"
            )
            self._last_line = (step, now)
