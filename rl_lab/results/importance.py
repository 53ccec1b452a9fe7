"""Which of a search's settings mattered. `benchmarks/importance.py` measures how often this is right."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_lab.results.statistics import stats
from rl_lab.results.tables import as_text, is_number

MIN_TRIALS = 15
LEVEL = 0.02
"""Shared among the settings. A sampler's draws depend on earlier scores, so the test errs more than this."""


class Effect(NamedTuple):
    """`share` is of the variance in the trials' ranks, less what chance would explain."""

    share: float
    shown: bool


def effects(settings: Mapping[str, Sequence[Any]], scores: Sequence[float]) -> dict[str, Effect]:
    """What each setting adds to those others that are shown to matter, the largest first.

    A sampler draws even an idle setting near its best trials' values, so alone it may seem to matter. Hence
    a stepwise regression, with F-tests. It fits the ranks' normal scores, which no outlier can sway.
    """
    ranks = stats.norm.ppf(stats.rankdata(scores) / (len(scores) + 1))
    total = np.sum((ranks - ranks.mean()) ** 2)
    columns = {key: _columns(values) for key, values in settings.items()}

    def fit(keys: Sequence[str]) -> tuple[float, int]:
        """The squared error that is left, and its degrees of freedom."""
        design = np.column_stack([np.ones(len(ranks)), *(columns[key] for key in keys)])
        weights, _, used, _ = np.linalg.lstsq(design, ranks, rcond=None)
        return float(np.sum((ranks - design @ weights) ** 2)), len(ranks) - int(used)

    def added(key: str, given: Sequence[str]) -> tuple[float, float]:
        """Its share, and its p-value."""
        others = [other for other in given if other != key]
        (before, freedom_before), (after, freedom) = fit(others), fit([*others, key])
        used = freedom_before - freedom
        if not (np.ptp(ranks) and used and freedom):
            return 0.0, 1.0
        noise = max(after, 1e-9 * total) / freedom
        p_value = stats.f.sf((before - after) / used / noise, used, freedom)
        return max(before - after - used * noise, 0) / total, p_value

    level = LEVEL / len(settings)
    chosen: list[str] = []
    while p_values := {key: added(key, chosen)[1] for key in settings if key not in chosen}:
        best = min(p_values, key=p_values.__getitem__)
        if p_values[best] > level:
            break
        chosen.append(best)
    for key in list(chosen):  # One that was chosen early may only have stood in for a later one.
        if added(key, chosen)[1] > level:
            chosen.remove(key)
    found = {key: Effect(added(key, chosen)[0], key in chosen) for key in settings}
    return dict(sorted(found.items(), key=lambda item: -item[1].share))


def _columns(values: Sequence[Any]) -> np.ndarray:
    """For numbers a parabola, since the best often lies within the range. Else a column for each value."""
    if not all(map(is_number, values)) or len(set(values)) < 4:
        names = np.array([as_text(value) for value in values])
        return names[:, None] == np.unique(names)
    numbers = np.array(values, float)
    if numbers.min() > 0 and abs(stats.skew(np.log(numbers))) < abs(stats.skew(numbers)):
        numbers = np.log(numbers)  # They were most likely drawn on a log scale.
    numbers = stats.zscore(numbers)
    return np.column_stack([numbers, numbers**2])
