"""Each group's return: the ranking, learning curves, and what the return is made of."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison
from rl_lab.results.records import RETURN, SECONDS
from rl_lab.results.sections.blocks import (
    MAX_COMPARED,
    MAX_DRAWN,
    Block,
    coloured,
    cut_note,
    estimated,
    number,
    thinned,
)
from rl_lab.results.statistics import Estimate, interquartile_mean, probability_of_improvement


def ranking(env: EnvComparison) -> Iterator[Block]:
    rows = [
        [
            group.label,
            f"{len(group.finals)}{group.uncounted}",
            estimated(interquartile_mean(group.finals)),
            *(number(row[name]) for name in ("final_step", "wall_seconds")),
            f"{row['reached']} of {row['seeds']}",
            *(number(row[name]) for name in ("steps_to_target", "seconds_to_target")),
        ]
        for group, row in ((group, env.row(group)) for group in env.groups)
    ]
    target = "a target" if env.target is None else number(env.target)
    columns = ["Group", "Seeds", "Final return", "Steps", "Seconds"]
    yield Block(
        "Groups",
        "Final return is the interquartile mean over seeds, with its 95% bootstrap interval. Steps and "
        f"seconds are medians. A seed reaches {target} at its first evaluation at or above it; the median is "
        "shown if more than half do.",
        columns=[*columns, f"Reached {target}", "at step", "at second"],
        rows=rows,
        colours=[colour for _, colour in coloured(env)],
    )


def learning_curves(env: EnvComparison) -> Iterator[Block]:
    curves = []
    for group, colour in coloured(env):
        others = [run for run in group.runs if run.state not in ("finished", "repeat")]
        strays = [((r.column("step"), r.column(SECONDS)), r.column(RETURN)) for r in others if r.evaluations]
        if len(group.steps):
            kept = thinned(len(group.steps))
            xs = group.steps[kept], np.median(group.history(SECONDS)[kept], 1)
            estimate = interquartile_mean(group.history(RETURN)[kept])
            curves.append(figures.Curve(group.caption, colour, xs, estimate, strays))
        elif strays:
            curves.append(figures.Curve(group.caption, colour, [np.empty(0)] * 2, Estimate([]), strays))
    if curves:
        note = "Interquartile mean over finished seeds, with its 95% interval, at their median wall time."
        note += " Dotted lines are runs that have not finished." * any(curve.strays for curve in curves)
        note += cut_note(len(figures.COLOURS), env.groups)
        yield Block("Learning curves", note, ("curves", partial(figures.learning_curves, curves)))


def final_returns(env: EnvComparison) -> Iterator[Block]:
    colours = dict(coloured(env))
    rows = [
        figures.Interval(g.caption, colours.get(g, figures.GREY), interquartile_mean(g.finals), g.finals)
        for g in env.scored[:MAX_DRAWN]
    ]
    if len(rows) > 1:
        note = "Dots are seeds, the line is their interquartile mean, and the bar is its 95% interval."
        draw = partial(figures.intervals, rows, "Final return")
        yield Block("Final return", note + cut_note(MAX_DRAWN, env.scored), ("final", draw))


def improvement(env: EnvComparison) -> Iterator[Block]:
    seeded = [group for group in env.scored if len(group.finals) > 1]
    if len(seeded) > 1:
        note = " Groups with one seed are left out." * (len(seeded) < len(env.scored))
        yield improvement_matrix(
            {s.label: [s.finals] for s in seeded[:MAX_COMPARED]}, note + cut_note(MAX_COMPARED, seeded)
        )


def improvement_matrix(finals: dict[str, list[np.ndarray]], note: str) -> Block:
    """`finals` has, for each label, the final returns in each env."""
    cells = {}
    for first, second in itertools.combinations(finals, 2):
        chance = probability_of_improvement(list(zip(finals[first], finals[second], strict=True)))
        rest = (None if value is None else 1 - value for value in (chance.value, chance.high, chance.low))
        cells[first, second], cells[second, first] = estimated(chance, 2), estimated(Estimate(*rest), 2)
    return Block(
        "Probability of improvement",
        "The chance that a run of the row's group ends above one of the column's, with its 95% interval."
        + note,
        columns=["Group", *(f"over {place}" for place in range(1, len(finals) + 1))],
        rows=[
            [f"{place}. {first}", *(cells.get((first, second), "") for second in finals)]
            for place, first in enumerate(finals, 1)
        ],
    )


def reward_terms(env: EnvComparison) -> Iterator[Block]:
    drawn = [
        (g.caption, colour, sums) for g, colour in coloured(env) if (sums := g.final_means("eval/reward/"))
    ]
    if drawn:
        note = "What each term adds to an episode's return at the last evaluation, as the mean over seeds."
        yield Block("Reward terms", note, ("reward-terms", partial(figures.reward_terms, drawn)))
    totals = {group: group.final_means("eval/") for group in env.scored}
    names = dict.fromkeys(name for means in totals.values() for name in means)
    if shown := [name for name in names if name in ("distance", "seconds") or name.startswith("ending/")]:
        yield Block(
            "Episodes",
            "Means at the last evaluation. Distance is in metres forward.",
            columns=["Group", *shown],
            rows=[[s.label, *(number(means.get(name)) for name in shown)] for s, means in totals.items()],
        )
