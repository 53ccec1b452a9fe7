"""Curves: of the evaluations in each env and in all, and of any logged metric."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from rl_lab.core.errors import UserError, counted, suggest
from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison
from rl_lab.results.groups import ENDED_STATES, Group
from rl_lab.results.records import RETURN, SECONDS, Metric, Record
from rl_lab.results.sections.blocks import (
    FEW_SEEDS,
    MAX_DRAWN,
    Block,
    band,
    coloured,
    cut_note,
    distinctly_coloured,
    median_and_range,
    step_axis,
    task_titles,
    tasks_note,
)
from rl_lab.results.series import CPU_SECONDS, STEP, Rows, logged_keys, read_series, thinned, values
from rl_lab.results.statistics import Estimate

DIAGNOSTICS = {
    "train/actor_grad_norm": "Actor's gradient norm",
    "train/critic_grad_norm": "Critic's gradient norm",
    "train/saturated_actions": "Share of saturated actions",
    "train/grad_norm": "Gradient norm",
    "eval/value_bias": "Critic's bias",
}
_READING = (
    " A gradient norm that keeps growing is divergence, and an actor's near 0 has stopped learning. Actions "
    "that sit at their bounds pass little gradient. A bias far above 0 is a critic that expects more than "
    "the policy earns."
)
_CLOCKS = {SECONDS: "Wall time (s)", CPU_SECONDS: "CPU time (s)"}
_BANDS = (
    "The mean over finished seeds. A band is the range of the seeds, "
    f"or from {FEW_SEEDS} seeds on the mean's 95% interval."
)


def require_drawable(envs: Sequence[EnvComparison], keys: Sequence[str], axis: str | None) -> None:
    """Refuses a metric or a clock that the user asked for and the runs lack."""
    groups = [group for env in envs for group in coloured(env)]
    runs = [run for group in groups for run in group.runs]
    if len(keys) > MAX_DRAWN:
        raise UserError(
            f"--curve: {len(keys)} metrics are too many for one figure. Give at most {MAX_DRAWN}."
        )
    for key in keys:
        if not any(read_series(run, [key])[key] for run in runs):
            logged = set().union(*(logged_keys(max(g.runs, key=lambda run: run.step)) for g in groups))
            raise UserError(f"--curve {key}: no run that is drawn has logged it. {suggest(key, logged)}")
    for run in runs:
        if axis and run.finished and np.isnan(values(run, run.evaluations, axis)).all():
            raise UserError(f"--x-axis: {run.path} has no record of {axis}. Use --x-axis steps.")


def learning_curves(env: EnvComparison, axis: str | None) -> Iterator[Block]:
    """Against `axis`, or else against both steps and wall time."""
    axes = [axis] if axis else [STEP, SECONDS]
    panels = [figures.Panel(_evaluated(coloured(env), each), _axis_name(env, each)) for each in axes]
    if panels[0].curves:
        note = _BANDS + _drawn_note(panels, coloured(env), axes[-1])
        note += cut_note(len(figures.COLOURS), env.groups) + tasks_note(env)
        draw = partial(figures.curve_panels, panels, _y_name(env.metric), share_y=True)
        yield Block("Learning curves", note, ("curves", draw))


def curve_grid(envs: Sequence[EnvComparison], axis: str) -> Iterator[Block]:
    """Groups of different tasks never share a panel, since the figure travels without its note."""
    envs = [env for env in envs if not env.rejudged]
    everyone = [group for env in envs for group in env.groups]
    drawn = distinctly_coloured(everyone)
    panels = []
    for title, env, task in task_titles(envs):
        groups = [group for group in drawn if group in task.groups]
        if curves := _evaluated(groups, axis, lambda group: group.label):
            panels.append(figures.Panel(curves, _axis_name(env, axis), title))
    if len(panels) > 1:
        note = _BANDS + _drawn_note(panels, drawn, axis) + cut_note(MAX_DRAWN, panels, "panels")
        if len(drawn) < len(everyone):
            note += " Some groups are left out, for want of colours: those given a --label come first."
        draw = partial(figures.curve_panels, panels[:MAX_DRAWN], _y_name(envs[0].metric))
        yield Block("Learning curves", note, ("curves", draw))


def training_curves(env: EnvComparison, keys: Sequence[str], axis: str) -> Iterator[Block]:
    """Those of `keys`, and the diagnostics that the runs have."""
    groups = coloured(env)
    series = {run: read_series(run, [*keys, *DIAGNOSTICS]) for group in groups for run in group.runs}

    def block(title: str, stem: str, titles: Mapping[str, str], reading: str) -> Iterator[Block]:
        panels = []
        for key, name in titles.items():
            rows = {run: own[key] for run, own in series.items()}
            if curves := _logged(groups, rows, key, axis):
                level = 0 if key == "eval/value_bias" else None
                panels.append(figures.Panel(curves, _axis_name(env, axis), name, _is_vast(curves), level))
        if panels:
            note = "The median and the range over finished seeds, at up to 100 evenly spaced rows of the log."
            note += _drawn_note(panels, groups, axis) + reading
            yield Block(title, note, (stem, partial(figures.curve_panels, panels, "")))

    yield from block("Training curves", "training", {key: key for key in keys}, tasks_note(env))
    yield from block("Why a run does not learn", "diagnostics", DIAGNOSTICS, _READING)


def _evaluated(
    groups: Sequence[Group], axis: str, label: Callable[[Group], str] = lambda group: group.legend
) -> list[figures.Curve]:
    curves = []
    for group in groups:
        rows = {run: run.evaluations for run in group.runs}
        steps = group.steps[thinned(len(group.steps))]
        if curve := _curve(group, rows, group.metric.key, axis, steps, band):
            curves.append(curve._replace(label=label(group)))
    return curves


def _logged(groups: Sequence[Group], rows: Mapping[Record, Rows], key: str, axis: str) -> list[figures.Curve]:
    """Seeds may log at different steps, so a curve takes the first one's, as far as all of them reach."""
    curves = []
    for group in groups:
        each = [values(run, rows[run], STEP) for run in group.finished if rows[run]]
        steps = np.empty(0)
        if each:
            first, last = max(own[0] for own in each), min(own[-1] for own in each)
            steps = each[0][(first <= each[0]) & (each[0] <= last)]
        if curve := _curve(group, rows, key, axis, steps, median_and_range):
            curves.append(curve)
    return curves


def _curve(
    group: Group,
    rows: Mapping[Record, Rows],
    key: str,
    axis: str,
    steps: np.ndarray,
    over_seeds: Callable[[np.ndarray], Estimate],
) -> figures.Curve | None:
    def at_steps(name: str) -> np.ndarray:
        runs = [(run, rows[run]) for run in group.finished if rows[run]]
        return np.transpose([np.interp(steps, values(*own, STEP), values(*own, name)) for own in runs])

    strays = [
        figures.Stray(values(run, rows[run], axis), values(run, rows[run], key), run.state == "running")
        for run in group.runs
        if rows[run] and run.state not in ENDED_STATES
    ]
    if len(steps):
        x, y = np.median(at_steps(axis), 1), over_seeds(at_steps(key))
        return figures.Curve(group.legend, group.colour, x, y, strays)
    return figures.Curve(group.legend, group.colour, np.empty(0), Estimate([]), strays) if strays else None


def _is_vast(curves: Sequence[figures.Curve]) -> bool:
    """Whether they need a log scale, as when one run diverges."""
    lines = [part for curve in curves for part in curve.y if part is not None]
    drawn = np.concatenate([*lines, *(stray.y for curve in curves for stray in curve.strays)])
    return bool(drawn.min() > 0 and drawn.max() > max(100 * drawn.min(), 1))


def _drawn_note(panels: Sequence[figures.Panel], groups: Sequence[Group], axis: str) -> str:
    note = "" if axis == STEP else " Time is the seeds' median."
    if axis == CPU_SECONDS:
        note += " It counts a run's own process and its compiling, but no env workers and no GPU."
        runs = [run for group in groups for run in group.runs]
        if older := sum(any(CPU_SECONDS not in row for row in run.evaluations) for run in runs):
            note += f" For {counted(older, 'run')} it is an estimate: the total, spread as the wall time was."
    running = {stray.running for panel in panels for curve in panel.curves for stray in curve.strays}
    if True in running:
        note += " Dashed lines with an arrowhead are still running."
    if False in running:
        note += " Dotted lines are runs that stopped before their end."
    return note


def _axis_name(env: EnvComparison, axis: str) -> str:
    return _CLOCKS.get(axis) or step_axis(env)


def _y_name(metric: Metric) -> str:
    return "Evaluation return" if metric.key == RETURN else metric.key
