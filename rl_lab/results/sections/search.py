"""A search's trials, and which of its settings mattered."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rl_lab.core.errors import counted
from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison, by_task
from rl_lab.results.groups import Group, by
from rl_lab.results.importance import MIN_TRIALS, effects
from rl_lab.results.records import Metric
from rl_lab.results.sections.blocks import Block
from rl_lab.results.tables import as_text, is_number


class Trial(NamedTuple):
    """`value` is the mean of its seeds; NaN if one failed."""

    number: int
    group: Group
    value: float


def search_trials(env: EnvComparison) -> Iterator[Block]:
    """Trials on different tasks have no best."""
    ended = []
    for group in env.trials:
        for number, runs in by(group.runs, lambda run: run.trial).items():
            if number is not None and all(run.finished for run in runs):
                ended.append(Trial(number, group, float(np.mean([run.final for run in runs]))))
            elif number is not None and any(run.state == "failed" for run in runs):
                ended.append(Trial(number, group, math.nan))
    ended.sort(key=lambda trial: trial.number)
    finished = [trial for trial in ended if not math.isnan(trial.value)]
    if not finished or env.rejudged or len(by_task([trial.group for trial in finished])) > 1:
        return
    keys = [key for key in ended[0].group.values if len({as_text(t.group.values[key]) for t in ended}) > 1]
    values = {key: [trial.group.values[key] for trial in finished] for key in keys}
    numbers, _, means = zip(*finished, strict=True)
    yield Block(
        "The search's trials",
        "A point is the mean of a trial's seeds. The star is the trial that scored best, and the line is the "
        "best so far. That score is partly luck: quote only that of runs on fresh seeds.",
        ("trials", partial(figures.trials, means, {"Trial": numbers} | values, env.metric)),
    )
    if keys:
        yield _importance(ended, keys, env.metric)


def _importance(trials: Sequence[Trial], keys: Sequence[str], metric: Metric) -> Block:
    title = "Which settings mattered"
    if len(trials) < MIN_TRIALS:
        return Block(
            title,
            f"With {counted(len(trials), 'trial')} there is no telling. It takes at least {MIN_TRIALS} to "
            "find a setting that dominates, and often 60 or more to find a lesser one.",
        )
    scores = [-math.inf if math.isnan(trial.value) else metric.sign * trial.value for trial in trials]
    found = effects({key: [trial.group.values[key] for trial in trials] for key in keys}, scores)
    shown = [key for key, effect in found.items() if effect.shown]
    best = [trials[index] for index in np.argsort(scores)[::-1][: len(trials) // 4]]

    note = f"These {len(trials)} trials show "
    note += f"an effect of {', '.join(shown)}. " if shown else "no effect of any one setting. "
    note += (
        "The share is of the variance in the trials' ranks, beyond what chance and the other marked settings "
        "explain. A setting that is not marked may still matter: with more trials, outside the range that "
        "was searched, or together with another."
    )
    if failed := scores.count(-math.inf):
        note += f" {counted(failed, 'failed trial')} ranked last."
    shares = {key: effect.share for key, effect in found.items()}
    return Block(
        title,
        note,
        ("importance", partial(figures.shares, shares, shown, "Share explained; grey may be chance")),
        columns=["Setting", "Share explained", "Shown to matter", "Tried", f"In the best {len(best)}"],
        rows=[
            [key, f"{shares[key]:.0%}", "yes" if key in shown else "", _span(trials, key), _span(best, key)]
            for key in found
        ],
    )


def _span(trials: Sequence[Trial], key: str) -> str:
    values = [trial.group.values[key] for trial in trials]
    if all(map(is_number, values)):
        ends = [end if isinstance(end, int) else float(f"{end:.3g}") for end in (min(values), max(values))]
        return " to ".join(dict.fromkeys(map(as_text, ends)))
    return ", ".join(sorted(set(map(as_text, values))))
