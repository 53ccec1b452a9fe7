"""Values that change with the number of real steps."""

from dataclasses import dataclass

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


def crossed(before: int, after: int, every: int) -> bool:
    """Whether a multiple of `every` lies in (before, after]. Counters may jump, so `%` would miss some."""
    return after // every > before // every
