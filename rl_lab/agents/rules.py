"""What an agent's `auto` settings come to, given the env and the budget."""

import dataclasses
import math
from typing import Literal

from rl_lab.core.schedules import FractionRamp, FractionSchedule
from rl_lab.core.settings import Count, Fraction, Natural

Auto = Literal["auto"]
ONE_UPDATE_A_STEP = 300_000
"""The length of the run that makes one."""
FEWEST_UPDATES, MOST_UPDATES = 0.25, 3.0
MOST_DYNA_UPDATES, FEWEST_IN_A_DYNA_RUN = 60.0, 60_000
UPDATES_BETWEEN_FITS, IMAGINED_STEPS_AN_UPDATE = 1250, 25
HELD_SHARE, MOST_HELD_STEPS = 0.1, 5000


@dataclasses.dataclass(frozen=True, kw_only=True)
class DiscountRamp:
    """A ramp whose ends may be `auto`: horizons of 1.25 (2.5 after `init`) and 4 roots of the time limit."""

    start: Fraction | Auto
    end: Fraction | Auto
    steps: Count
    after: Natural = 0


def discount(
    setting: FractionSchedule | DiscountRamp, episode_length: int, pretrained: bool
) -> FractionSchedule:
    if not isinstance(setting, DiscountRamp):
        return setting
    root = math.sqrt(episode_length)
    first = 2.5 if pretrained else 1.25  # A short horizon is for finding a gait.
    return FractionRamp(
        start=1 - 1 / (first * root) if setting.start == "auto" else setting.start,
        end=1 - 1 / (4 * root) if setting.end == "auto" else setting.end,
        steps=setting.steps,
        after=setting.after,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class EpisodeRamp:
    """A ramp whose `after` may be `auto`: a tenth of the run, up to 5,000 steps."""

    start: Fraction
    end: Fraction
    steps: Count
    after: Natural | Auto = 0


def episode_share(setting: float | EpisodeRamp, steps: int) -> FractionSchedule:
    """A robot flips in its first few thousand steps. Held for longer, it only learns how episodes start."""
    if not isinstance(setting, EpisodeRamp):
        return setting
    after = min(round(HELD_SHARE * steps), MOST_HELD_STEPS) if setting.after == "auto" else setting.after
    return FractionRamp(start=setting.start, end=setting.end, steps=setting.steps, after=after)


def updates_per_step(steps: int) -> float:
    """The fewer steps there are, the more each is used. A run's updates grow as the root of its steps."""
    return min(max(math.sqrt(ONE_UPDATE_A_STEP / steps), FEWEST_UPDATES), MOST_UPDATES)


def dyna_updates_per_step(steps: int) -> float:
    """Far more in a short run: values need so many to spread, and imagined steps prevent overfitting."""
    wanted = max(math.sqrt(ONE_UPDATE_A_STEP / steps), FEWEST_IN_A_DYNA_RUN / steps)
    return min(max(wanted, FEWEST_UPDATES), MOST_DYNA_UPDATES)


def steps_between_fits(updates_per_step: float) -> int:
    """So that the model keeps up with the policy, at a steady share of the run's time."""
    return max(round(UPDATES_BETWEEN_FITS / max(updates_per_step, 2.5)), 100)


def warmup_steps(pretrained: bool) -> int:
    """A policy that is worth following has more to lose from updates on a handful of steps."""
    return 1000 if pretrained else 250
