"""The groups that finished in every env."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison
from rl_lab.results.sections.blocks import (
    MAX_COMPARED,
    MAX_DRAWN,
    Block,
    Section,
    behind_mark,
    cut_note,
)
from rl_lab.results.sections.returns import improvement_matrix
from rl_lab.results.statistics import PairwiseTest, sample
from rl_lab.results.verdict import verdict
from rl_lab.results.wording import estimated


def across_envs(all_envs: Sequence[EnvComparison]) -> Iterator[Section]:
    """Returns of different envs are never mixed: each env's are first scaled to lie between 0 and 1."""
    envs = [env for env in all_envs if env.scored]
    tables = [{group.label: env.metric.sign * group.finals for group in env.scored} for env in envs]
    labels = [label for label in tables[0] if all(label in table for table in tables)] if tables else []
    if len(envs) < 2 or len(labels) < 2:
        return
    shared = {env.name: {row["task"] for row in env.rows.values() if row["label"] in labels} for env in envs}
    if mixed := [name for name, tasks in shared.items() if len(tasks) > 1]:
        why = f"No winner can be named: the groups were judged on different tasks in {', '.join(mixed)}."
        yield Section("Across envs", [], [why])
        return
    scaled: dict[str, list[np.ndarray]] = {label: [] for label in labels}
    for table in tables:
        returns = np.concatenate([table[label] for label in labels])
        for label in labels:
            scaled[label].append((table[label] - returns.min()) / (np.ptp(returns) or 1))
    test = PairwiseTest({label: sample(*strata) for label, strata in scaled.items()})
    labels.sort(key=lambda label: -test.samples[label].mean)
    rows = {
        label: figures.Interval(f"{label} ({len(runs)} runs)", figures.COLOURS[0], own.estimate, runs)
        for label, own, runs in ((key, test.samples[key], np.concatenate(scaled[key])) for key in labels)
    }
    name = envs[0].metric.name
    score = Block(
        "Score",
        f"The groups that finished in each of {', '.join(env.name for env in envs)}. In each env, 0 is their "
        "worst run and 1 their best. Intervals need two seeds in each, and speak of these envs alone."
        + cut_note(MAX_DRAWN, labels),
        ("score", partial(figures.intervals, list(rows.values())[:MAX_DRAWN], f"Scaled final {name}")),
        columns=["Group", "Mean over envs", "Behind the best"],
        rows=[[r.label, estimated(r.estimate, 2), behind_mark(test.behind[key])] for key, r in rows.items()],
    )
    note = f" It is the mean over envs.{cut_note(MAX_COMPARED, labels)}"
    matrix = improvement_matrix(
        {label: (label, scaled[label]) for label in labels[:MAX_COMPARED]}, test, note
    )
    sentence = verdict(test, measure="score").sentence
    if unequal := [env.name for env in envs if any(task.unequal_steps for task in env.tasks)]:
        sentence += f" But the groups trained for unequal steps in {', '.join(unequal)}."
    yield Section("Across envs", [score, matrix], [sentence])
