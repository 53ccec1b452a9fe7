"""All envs at once: side by side, and as one score for the groups that finished in each."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison, TaskComparison
from rl_lab.results.groups import Group
from rl_lab.results.sections.blocks import (
    MAX_COMPARED,
    MAX_DRAWN,
    Block,
    Section,
    behind_mark,
    cut_note,
    distinctly_coloured,
    task_titles,
)
from rl_lab.results.sections.curves import curve_grid
from rl_lab.results.sections.returns import improvement_matrix
from rl_lab.results.statistics import PairwiseTest, performance_profile, sample
from rl_lab.results.verdict import verdict
from rl_lab.results.wording import estimated, plus_minus

TITLE, BEHIND = "Across envs", "\N{DAGGER}"
THRESHOLDS = np.linspace(0, 1, 201)


def across_envs(all_envs: Sequence[EnvComparison], axis: str) -> Iterator[Section]:
    if len(all_envs) < 2:
        return
    envs = [env for env in all_envs if env.scored]
    blocks = [*curve_grid(all_envs, axis), *_side_by_side(envs)]
    tables = [{group.label: group for group in env.scored} for env in envs]
    labels = [label for label in tables[0] if all(label in table for table in tables)] if tables else []
    if len(envs) < 2 or len(labels) < 2:
        if blocks:
            yield Section(TITLE, blocks)
        return
    shared = {env.name: {row["task"] for row in env.rows.values() if row["label"] in labels} for env in envs}
    if mixed := [name for name, tasks in shared.items() if len(tasks) > 1]:
        why = f"No winner can be named: the groups were judged on different tasks in {', '.join(mixed)}."
        yield Section(TITLE, blocks, [why])
        return

    # Returns of different envs are never mixed: each env's are first scaled to lie between 0 and 1.
    scaled: dict[Group, list[np.ndarray]] = {tables[0][label]: [] for label in labels}
    for env, table in zip(envs, tables, strict=True):
        scores = {group: env.metric.sign * table[group.label].finals for group in scaled}
        pooled = np.concatenate(list(scores.values()))
        for group, strata in scaled.items():
            strata.append((scores[group] - pooled.min()) / (np.ptp(pooled) or 1))
    test = PairwiseTest({group: sample(*strata) for group, strata in scaled.items()})
    scaled = {group: scaled[group] for group in sorted(test.ranked(), key=lambda group: group.place)}
    compared = {group: (group.label, scaled[group]) for group in list(scaled)[:MAX_COMPARED]}
    matrix = improvement_matrix(compared, test, f" It is the mean over envs.{cut_note(MAX_COMPARED, labels)}")
    sentence = verdict(test, lambda group: group.label, "score").sentence
    if unequal := [env.name for env in envs if any(task.unequal_steps for task in env.tasks)]:
        sentence += f" But the groups trained for unequal steps in {', '.join(unequal)}."
    yield Section(TITLE, [*blocks, _score(envs, scaled, test), *_profiles(scaled), matrix], [sentence])


def _side_by_side(envs: Sequence[EnvComparison]) -> Iterator[Block]:
    """A row for each task, so that only what can be compared is side by side."""

    def cell(task: TaskComparison, label: str) -> str:
        group = next((group for group in task.scored if group.label == label), None)
        if group is None:
            return ""
        text = plus_minus(task.final.samples[group].estimate)
        return text + BEHIND if task.final.behind[group] else text

    if len(envs) > 1:
        groups = sorted((group for env in envs for group in env.scored), key=lambda g: (g.place, g.label))
        labels = list(dict.fromkeys(group.label for group in groups))
        shown = labels[: len(figures.COLOURS)]
        fewest, most = min(len(g.finals) for g in groups), max(len(g.finals) for g in groups)
        seeds = f"{fewest}" if fewest == most else f"{fewest} to {most}"
        note = f"The mean over seeds ({seeds} each), and half the width of its 95% interval. {BEHIND} marks "
        note += "a group that is shown to be behind the best of its row." + cut_note(len(shown), labels)
        if unequal := [title for title, _, task in task_titles(envs) if task.scored and task.unequal_steps]:
            note += f" The groups trained for unequal steps in {'; '.join(unequal)}."
        rows = [[title, *(cell(task, label) for label in shown)] for title, _, task in task_titles(envs)]
        yield Block(f"Final {envs[0].metric.name}", note, columns=["Env", *shown], rows=rows)


def _score(
    envs: Sequence[EnvComparison], scaled: Mapping[Group, list[np.ndarray]], test: PairwiseTest
) -> Block:
    drawn, rows = [], []
    for group, strata in scaled.items():
        runs, estimate = np.concatenate(strata), test.samples[group].estimate
        label = group.given_label or f"{group.label} ({len(runs)} runs)"
        drawn.append(figures.Interval(label, group.colour or figures.GREY, estimate, runs))
        rows.append([label, estimated(estimate, 2), behind_mark(test.behind[group])])
    return Block(
        "Score",
        f"The groups that finished in each of {', '.join(env.name for env in envs)}. In each env, 0 is their "
        "worst run and 1 their best. Intervals need two seeds in each, and speak of these envs alone."
        + cut_note(MAX_DRAWN, drawn),
        ("score", partial(figures.intervals, drawn[:MAX_DRAWN], f"Scaled final {envs[0].metric.name}")),
        columns=["Group", "Mean over envs", "Behind the best"],
        rows=rows,
        colours=[group.colour for group in scaled],
    )


def _profiles(scaled: Mapping[Group, list[np.ndarray]]) -> Iterator[Block]:
    curves = [
        figures.Curve(group.label, group.colour, THRESHOLDS, performance_profile(scaled[group], THRESHOLDS))
        for group in distinctly_coloured(scaled)
    ]
    if curves:
        note = (
            "The share of runs that score above each threshold, with each env counting equally. Bands are "
            "pointwise 95% intervals from a stratified bootstrap. With few seeds they are too narrow, so go "
            "by the verdict."
        )
        if len(curves) < len(scaled):
            note += f" {len(curves)} of {len(scaled)} groups are shown."
        panel = figures.Panel(curves, "Scaled score, τ")
        draw = partial(figures.curve_panels, [panel], "Share of runs above τ")
        yield Block("Performance profiles", note, ("profiles", draw))
