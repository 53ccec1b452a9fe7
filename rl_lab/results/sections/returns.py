"""Each group's return: the ranking, how soon it came, and what the return is made of."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison, TaskComparison
from rl_lab.results.groups import UNSET
from rl_lab.results.records import SECONDS
from rl_lab.results.sections.blocks import (
    MAX_COMPARED,
    MAX_DRAWN,
    Block,
    behind_mark,
    coloured,
    cut_note,
    heading,
    tasks_note,
)
from rl_lab.results.statistics import Estimate, PairwiseTest, probability_of_improvement, sample
from rl_lab.results.tables import as_text
from rl_lab.results.wording import estimated, number

SHOWN = "\N{CHECK MARK}"
EPISODE_MEANS = ("success_rate", "distance", "seconds")


def ranking(env: EnvComparison) -> Iterator[Block]:
    with_iqm = any(len(group.finals) > 3 for group in env.groups)  # With fewer seeds it is the mean.
    table = []
    for group, row in env.rows.items():
        cells = {"Group": group.label}
        if len(env.tasks) > 1:
            cells["Task"] = str(row["task"])
        cells |= {
            "Seeds": f"{row['seeds']}{group.uncounted}",
            f"Final {env.metric.name}": estimated(Estimate(row["mean"], row["mean_low"], row["mean_high"])),
            "Behind the best": behind_mark(row["behind_best"]),
            "Steps": number(row["final_step"]),
            "Seconds": number(row["wall_seconds"]),
        }
        if with_iqm:
            cells["Interquartile mean"] = number(row["iqm"])
        table.append(cells)
    note = (
        f"Final {env.metric.name} is the mean over seeds, with its 95% interval; steps and seconds are "
        "medians. Behind is what the seeds show, at 5% for all pairs of groups together. "
        "A group that is not marked may still be worse."
    )
    if len(env.tasks) > 1:
        note += " Only groups of one task are compared."
    columns, rows = list(table[0]), [list(cells.values()) for cells in table]
    yield Block("Groups", note, columns=columns, rows=rows, colours=[group.colour for group in env.groups])


def differing_tasks(env: EnvComparison) -> Iterator[Block]:
    if len(env.tasks) > 1:
        tasks = [task.groups[0].task.task or {} for task in env.tasks[:MAX_COMPARED]]
        yield Block(
            "How the tasks differ",
            cut_note(MAX_COMPARED, env.tasks, "tasks"),
            columns=["Setting", *(f"Task {number}" for number in range(1, len(tasks) + 1))],
            rows=[[key, *(as_text(task.get(key, UNSET)) for task in tasks)] for key in env.task_keys],
            text_columns=len(tasks) + 1,
            folded=len(env.task_keys) > MAX_COMPARED,
        )


def equal_steps(task: TaskComparison) -> Iterator[Block]:
    if task.unequal_steps:
        rows = [
            [
                group.label,
                number(int(group.near(task.equal_step, "step").max())),
                estimated(task.at_equal_step.samples[group].estimate),
                behind_mark(task.at_equal_step.behind[group]),
            ]
            for group in sorted(task.at_equal_step.ranked(), key=lambda group: group.place)
        ]
        note = "A longer run is caught early in any schedule, such as a decaying learning rate. "
        note += "Give all groups the same steps= to rule that out."
        columns = ["Group", "Step", heading(task.metric.name), "Behind the best"]
        yield Block("At equal steps", note, columns=columns, rows=rows)


def sample_efficiency(task: TaskComparison) -> Iterator[Block]:
    """Steps to a target are censored, and fall on each run's own grid, so the test is of the curve's area."""
    if task.target is None:
        return
    shared, target = task.shared_steps, number(task.target)
    columns = ["Group", f"Reached {target}", "at step", "at second"]
    rows = {
        group: [
            group.label,
            f"{task.rows[group]['reached']} of {len(group.finals)}",
            *(_median_and_range(group.reaching(task.target, axis)) for axis in ("step", SECONDS)),
        ]
        for group in task.scored
    }
    name, side = task.metric.name, "below" if task.metric.minimize else "above"
    note = f"A seed reaches {target} at its first evaluation at or {side} it. The median, the soonest and "
    note += "the latest describe these seeds, and are not tested."
    if len(shared) > 1 and len(rows) > 1:
        test = PairwiseTest({group: sample(group.near(shared).mean(0)) for group in rows}, task.metric.sign)
        columns += [f"Mean {name} to step {shared[-1]:,.0f}", "Behind the best"]
        for group, row in rows.items():
            row += [estimated(test.samples[group].estimate), behind_mark(test.behind[group])]
        note += f" The mean {name} over the {len(shared)} evaluations that all runs share is tested."
    yield Block("Sample efficiency", note, columns=columns, rows=list(rows.values()))


def _median_and_range(values: list[float]) -> str:
    low, middle, high = (
        number(int(x) if x.is_integer() else x) if math.isfinite(x) else "never"
        for x in (min(values), float(np.median(values)), max(values))
    )
    return middle if low == high else f"{middle} ({low} to {high})"


def final_returns(env: EnvComparison) -> Iterator[Block]:
    rows = [
        figures.Interval(g.legend, g.colour or figures.GREY, sample(g.finals).estimate, g.finals)
        for g in env.scored[:MAX_DRAWN]
    ]
    if len(rows) > 1:
        note = "Dots are seeds, the line is their mean, and the bar is its 95% interval."
        title = f"Final {env.metric.name}"
        draw = partial(figures.intervals, rows, title)
        yield Block(title, note + cut_note(MAX_DRAWN, env.scored) + tasks_note(env), ("final", draw))


def improvement(task: TaskComparison) -> Iterator[Block]:
    seeded = [group for group in task.scored if len(group.finals) > 1]
    if len(seeded) > 1:
        note = " Groups with one seed are left out." if len(seeded) < len(task.scored) else ""
        shown = {group: (group.label, [group.finals]) for group in seeded[:MAX_COMPARED]}
        yield improvement_matrix(shown, task.final, note + cut_note(MAX_COMPARED, seeded))


def improvement_matrix(
    groups: Mapping[Any, tuple[str, list[np.ndarray]]], test: PairwiseTest, note: str
) -> Block:
    """`groups` has, for each of the test's keys, a label and the final values in each env."""

    def cell(first: Any, second: Any) -> str:
        if first == second:
            return ""
        higher, lower = (first, second) if test.sign > 0 else (second, first)
        share = np.mean([*map(probability_of_improvement, groups[higher][1], groups[lower][1])])
        return f"{SHOWN} {share:.2f}" if test.ahead(first, second) else f"{share:.2f}"

    side, better = ("above", "higher") if test.sign > 0 else ("below", "lower")
    return Block(
        "Probability of improvement",
        f"The share of pairs of runs in which the row's ends {side} the column's. A few seeds often give "
        f"1.00 by chance: only {SHOWN} says that the row's mean is shown to be {better}.{note}",
        columns=["Group", *(f"over {place}" for place in range(1, len(groups) + 1))],
        rows=[
            [f"{place}. {groups[first][0]}", *(cell(first, second) for second in groups)]
            for place, first in enumerate(groups, 1)
        ],
    )


def reward_terms(env: EnvComparison) -> Iterator[Block]:
    drawn = [(g.legend, g.colour, sums) for g in coloured(env) if (sums := g.final_means("eval/reward/"))]
    if drawn:
        note = "What each term adds to an episode's return at the last evaluation, as the mean over seeds."
        yield Block("Reward terms", note, ("reward-terms", partial(figures.reward_terms, drawn)))
    totals = {group: group.final_means("eval/") for group in env.scored}
    names = dict.fromkeys(name for means in totals.values() for name in means)
    if shown := [name for name in names if name in EPISODE_MEANS or name.startswith("ending/")]:
        note = "Means at the last evaluation."
        if "distance" in shown:
            note += " Distance is in metres forward."
        rows = [[g.label, *(number(means.get(name)) for name in shown)] for g, means in totals.items()]
        yield Block("Episodes", note, columns=["Group", *shown], rows=rows)
