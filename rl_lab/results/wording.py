"""Numbers and lists, as a report words them."""

import math
from collections.abc import Sequence

from rl_lab.results.statistics import Estimate


def listed(labels: Sequence[str]) -> str:
    """Labels have commas of their own."""
    if len(labels) > 3:
        labels = [*labels[:2], f"{len(labels) - 2} others"]
    return " and ".join(labels)


def estimated(estimate: Estimate, decimals: int | None = None) -> str:
    value, low, high = (number(part, decimals) for part in estimate)
    return value if estimate.low is None else f"{value} [{low}, {high}]"


def plus_minus(estimate: Estimate) -> str:
    """For a symmetric interval. Both numbers have as many decimals."""
    if estimate.low is None:
        return number(estimate.value)
    margin = estimate.high - estimate.value
    decimals = len(number(max(abs(estimate.value), margin)).partition(".")[2])
    return f"{number(estimate.value, decimals)} ± {number(margin, decimals)}"


def number(value: float | None, decimals: int | None = None) -> str:
    """Three significant digits, or more before the point."""
    if value is None:
        return "\N{EN DASH}"
    if decimals is None:
        whole = isinstance(value, int) or not value
        decimals = 0 if whole else min(max(2 - math.floor(math.log10(abs(value))), 0), 6)
    return f"{value:,.{decimals}f}"
