"""Values that change with the number of real steps."""

import re
from dataclasses import dataclass
from typing import Any

from rl_lab.core.settings import Count, Fraction, Natural, NonNegative


@dataclass(frozen=True, kw_only=True)
class Ramp:
    """Goes linearly from `start` to `end` over `steps` steps, beginning at step `after`."""

    start: NonNegative
    end: NonNegative
    steps: Count
    after: Natural = 0


@dataclass(frozen=True, kw_only=True)
class FractionRamp(Ramp):
    """A ramp between 0 and 1."""

    start: Fraction
    end: Fraction


Schedule = NonNegative | Ramp
FractionSchedule = Fraction | FractionRamp


def value_at(schedule: Schedule, step: int) -> float:
    if not isinstance(schedule, Ramp):
        return schedule
    progress = min(max((step - schedule.after) / schedule.steps, 0.0), 1.0)
    return schedule.start + progress * (schedule.end - schedule.start)


def with_shares_in_steps(node: Any, total: int) -> Any:
    """A config node in whose ramps `steps: 40%` and `after: 20%` have become steps of `total`."""
    if not isinstance(node, dict):
        return node
    node = {key: with_shares_in_steps(value, total) for key, value in node.items()}
    for key, least in (("after", 0), ("steps", 1)) if {"start", "end"} <= node.keys() else ():
        if share := re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?%", str(node.get(key))):
            node[key] = max(round(float(share[1]) / 100 * total), least)
    return node


def crossed(before: int, after: int, every: int) -> bool:
    """Whether a multiple of `every` lies in (before, after]. Counters may jump, so `%` would miss some."""
    return after // every > before // every
