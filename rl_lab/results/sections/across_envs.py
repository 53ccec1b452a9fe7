"""The groups that ran in every env."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison
from rl_lab.results.sections.blocks import MAX_COMPARED, MAX_DRAWN, Block, cut_note, estimated
from rl_lab.results.sections.returns import improvement_matrix
from rl_lab.results.statistics import interquartile_mean


def across_envs(all_envs: Sequence[EnvComparison]) -> Iterator[Block]:
    """Returns of different envs are never mixed: each env's are first scaled to lie between 0 and 1."""
    envs = [env for env in all_envs if env.scored]
    tables = [{group.label: group.finals for group in env.scored} for env in envs]
    labels = [label for label in tables[0] if all(label in table for table in tables)] if tables else []
    if len(envs) < 2 or len(labels) < 2:
        return
    scaled: dict[str, list[np.ndarray]] = {label: [] for label in labels}
    for table in tables:
        returns = np.concatenate([table[label] for label in labels])
        for label in labels:
            scaled[label].append((table[label] - returns.min()) / (np.ptp(returns) or 1))
    scores = {label: interquartile_mean(*strata) for label, strata in scaled.items()}
    labels.sort(key=lambda label: -scores[label].value)
    rows = [
        figures.Interval(f"{label} ({len(runs)} runs)", figures.COLOURS[0], scores[label], runs)
        for label, runs in ((label, np.concatenate(scaled[label])) for label in labels)
    ]
    yield Block(
        "Score",
        f"The groups that finished in each of {', '.join(env.name for env in envs)}. "
        "In each env, 0 is their worst run and 1 their best. "
        "Intervals resample seeds within each env, and need two in each." + cut_note(MAX_DRAWN, rows),
        ("score", partial(figures.intervals, rows[:MAX_DRAWN], "Scaled final return")),
        columns=["Group", "Interquartile mean"],
        rows=[[row.label, estimated(row.estimate, 2)] for row in rows],
    )
    note = f" It is the mean over envs.{cut_note(MAX_COMPARED, labels)}"
    yield improvement_matrix({label: scaled[label] for label in labels[:MAX_COMPARED]}, note)
