"""Figures for a page and for a paper. Each function draws on the figure that it is given last."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rl_lab.core.errors import import_extra
from rl_lab.results.records import Metric
from rl_lab.results.statistics import Estimate
from rl_lab.results.tables import as_text, is_number

if TYPE_CHECKING:  # It would import torch, which a report has no need of.
    from rl_lab.robots.state import RobotState

matplotlib = import_extra("matplotlib", "report")
styles, figures, ticker = (import_extra(f"matplotlib.{m}", "report") for m in ("style", "figure", "ticker"))

_OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Colour-blind safe.
COLOURS = (*_OKABE_ITO, "#332288", "#882255", "#999933", "#000000")
GREY = "#8a8f98"
WIDTH, DPI = 7.0, 170
"""Inches: the width of two columns."""

_RUNNING = {"linestyle": "--", "marker": ">", "markevery": [-1]}
_STYLE = {
    "text.parse_math": False,  # A "$" in a user's name stays a "$".
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
}


class Stray(NamedTuple):
    """A run that has not finished."""

    xs: Sequence[np.ndarray]
    y: np.ndarray
    running: bool


class Curve(NamedTuple):
    """One group's line. `xs` has one array for each panel; `strays` are runs that it does not include."""

    label: str
    colour: str
    xs: Sequence[np.ndarray]
    y: Estimate
    strays: Sequence[Stray] = ()


class Interval(NamedTuple):
    label: str
    colour: str
    estimate: Estimate
    points: np.ndarray


def save(draw: Callable[[Any], None], stem: Path) -> bytes:
    """Write STEM.pdf and STEM.png, and return the latter."""
    with styles.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = figures.Figure(figsize=(WIDTH, 2.6), dpi=DPI, layout="constrained")
        draw(figure)
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)  # Otherwise each format is laid out and drawn twice.
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        figure.savefig(png := io.BytesIO(), format="png", pil_kwargs={"compress_level": 3})
    Path(f"{stem}.png").write_bytes(png.getvalue())
    return png.getvalue()


def learning_curves(curves: Sequence[Curve], steps: str, metric: str, figure: Any) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    for index, (axes, name) in enumerate(zip(panels, (steps, "Wall time (s)"), strict=True)):
        handles = [_line(axes, curve.xs[index], curve.y, curve.colour) for curve in curves]
        for curve in curves:
            for xs, y, running in curve.strays:
                style = _RUNNING if running else {"linestyle": ":", "marker": "." if len(y) == 1 else ""}
                axes.plot(xs[index], y, color=curve.colour, linewidth=0.8, **style)
        _count_from_zero(axes, name)
    panels[0].set_ylabel(_wrapped(metric, 36))
    labels = [curve.label for curve in curves]
    if any(stray.running for curve in curves for stray in curve.strays):
        handles += panels[0].plot([], [], color=GREY, linewidth=0.8, linestyle="--", marker=">")
        labels.append("Still running")
    _legend(figure, handles, labels)


def model_errors(curves: Mapping[str, Sequence[Curve]], steps: str, figure: Any) -> None:
    """One panel for each horizon."""
    panels = figure.subplots(1, len(curves), squeeze=False, sharey=True)[0]
    handles: dict[str, Any] = {}
    for axes, (title, lines) in zip(panels, curves.items(), strict=True):
        handles |= {curve.label: _line(axes, curve.xs[0], curve.y, curve.colour) for curve in lines}
        axes.axhline(1, color=GREY, linestyle="--", linewidth=0.8)
        axes.set_title(title)
        _count_from_zero(axes, steps)
    panels[0].set(ylabel="Relative squared error", yscale="log")
    panels[0].yaxis.set_major_formatter("{x:g}")
    panels[0].yaxis.set_minor_locator(ticker.NullLocator())
    _legend(figure, list(handles.values()), list(handles))


def intervals(rows: Sequence[Interval], name: str, figure: Any) -> None:
    labels = [_wrapped(row.label, 48) for row in rows]
    figure.set_figheight(0.6 + len(rows) * (0.14 + 0.12 * max(label.count("\n") + 1 for label in labels)))
    axes = figure.subplots()
    axes.use_sticky_edges = False
    places, colours = np.arange(len(rows)), [row.colour for row in rows]
    for place, (_, colour, estimate, _) in enumerate(rows):
        if estimate.low is not None:
            axes.barh(place, estimate.high - estimate.low, 0.55, estimate.low, color=colour, alpha=0.3)
    owners = np.repeat(places, [len(row.points) for row in rows])
    axes.scatter(np.concatenate([row.points for row in rows]), owners, 9, [colours[o] for o in owners])
    axes.vlines([row.estimate.value for row in rows], places - 0.33, places + 0.33, "black")
    axes.set_yticks(places, labels)
    axes.set(xlabel=name, ylim=(len(rows) - 0.4, -0.6))
    axes.grid(False, axis="y")


def reward_terms(groups: Sequence[tuple[str, str, Mapping[str, float]]], figure: Any) -> None:
    """`groups` has a label, a colour, and each term's sum over an episode."""
    terms = list(dict.fromkeys(term for _, _, sums in groups for term in sums))
    axes, width = figure.subplots(), 0.8 / len(groups)
    handles = [
        axes.bar(
            np.arange(len(terms)) - 0.4 + (index + 0.5) * width,
            [sums.get(term, math.nan) for term in terms],
            width,
            color=colour,
        )
        for index, (_, colour, sums) in enumerate(groups)
    ]
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(
        range(len(terms)), [_wrapped(term.replace("_", " "), max(100 // len(terms), 6)) for term in terms]
    )
    axes.set_ylabel("Sum over an episode")
    axes.grid(False, axis="x")
    _legend(figure, handles, [label for label, _, _ in groups])


def predictions(
    channels: Sequence[str], truth: np.ndarray, predicted: np.ndarray, source: str, figure: Any
) -> None:
    """`source` names the truth. A row of NaN parts two stretches."""
    panels = _grid(figure, len(channels), 3, 1.3, sharex=True)
    steps = np.arange(1, len(truth) + 1)
    for index, (axes, name) in enumerate(zip(panels, channels, strict=True)):
        handles = axes.plot(steps, truth[:, index], color="black", linewidth=1)
        handles += axes.plot(steps, predicted[:, index], "--", color=COLOURS[1])
        axes.set_title(_wrapped(name, 32))
        axes.locator_params(nbins=4)
    for axes in panels[-3:]:
        axes.set_xlabel("Stretches, one after another" if np.isnan(truth).any() else "Steps ahead")
        axes.tick_params(labelbottom=True)
    _legend(figure, handles, [source, "Model, fed its own predictions"])


def channel_errors(
    channels: Sequence[str], panels: Mapping[str, Mapping[str, np.ndarray]], figure: Any
) -> None:
    """A panel for each horizon, with each channel's relative error on each kind of data."""
    figure.set_figheight(0.9 + 0.15 * len(channels))
    handles = {}
    grid = figure.subplots(1, len(panels), squeeze=False, sharex=True, sharey=True)[0]
    for axes, (title, errors) in zip(grid, panels.items(), strict=True):
        for (label, values), colour, marker in zip(errors.items(), COLOURS[1::-1], "ox", strict=False):
            (handles[label],) = axes.plot(values, range(len(channels)), marker, color=colour, markersize=5)
        axes.axvline(1, color=GREY, linestyle="--", linewidth=0.8)
        axes.set(title=title, xlabel='Error, over that of "nothing changes"', xscale="log")
    grid[0].xaxis.set_major_formatter("{x:g}")
    grid[0].xaxis.set_minor_locator(ticker.NullLocator())
    grid[0].set_yticks(range(len(channels)), [name[-40:] for name in channels])
    grid[0].set_ylim(len(channels) - 0.5, -0.5)
    _legend(figure, list(handles.values()), list(handles))


def trials(finals: Sequence[float], values: Mapping[str, Sequence[Any]], metric: Metric, figure: Any) -> None:
    """`finals` against each of `values`. The first is the trial's number, in rising order."""
    scores = metric.sign * np.array(finals)
    panels, best = _grid(figure, len(values), 3, 1.8, sharey=True), int(scores.argmax())
    for axes, (key, column) in zip(panels, values.items(), strict=True):
        positions = _positions(axes, column)
        axes.plot(positions, finals, "o", color=COLOURS[0], alpha=0.7)
        axes.plot(positions[best], finals[best], "*", color=COLOURS[1], markersize=10)
        axes.set_xlabel(_wrapped(key, 32))
    so_far = metric.sign * np.maximum.accumulate(scores)
    panels[0].step(next(iter(values.values())), so_far, where="post", color=GREY)
    panels[0].locator_params("x", integer=True)
    for axes in panels[::3]:
        axes.set_ylabel(_wrapped(f"Final {metric.name}", 28))


def robustness(episodes: Sequence[Mapping[str, Any]], keys: Sequence[str], figure: Any) -> None:
    """Mean return, and each episode's, against the first key; a line for each combination of the others."""
    figure.set_size_inches(WIDTH / 2 if len(keys) == 1 else WIDTH, 2.4)
    axes = figure.subplots()
    positions = _positions(axes, [episode[keys[0]] for episode in episodes])
    returns = np.array([episode["return"] for episode in episodes])
    lines = np.array([", ".join(f"{key}={as_text(e[key])}" for key in keys[1:]) for e in episodes])
    handles = {}
    for index, label in enumerate(dict.fromkeys(lines.tolist())):
        x, y, colour = positions[lines == label], returns[lines == label], COLOURS[index % len(COLOURS)]
        axes.plot(x, y, ".", color=colour, alpha=0.35)
        (handles[label],) = axes.plot(np.unique(x), [y[x == at].mean() for at in np.unique(x)], color=colour)
    axes.set(xlabel=_wrapped(keys[0], 48), ylabel="Return: mean, and each episode")
    if keys[1:]:
        _legend(figure, list(handles.values()), list(handles))


def footfalls(walks: Mapping[str, Sequence["RobotState"]], figure: Any) -> None:
    """A row for each foot: a bar while it is down, and above that its height."""
    robot = next(iter(walks.values()))[0].robot
    spacing = round(25 * robot.legs.length) / 100 or 0.01
    panels = _grid(figure, len(walks), 1, 0.4 + 0.3 * len(robot.feet), sharex=True)
    for axes, (label, states) in zip(panels, walks.items(), strict=True):
        times, period = np.array([state.time for state in states]), states[0].period
        down, heights = (
            np.array([s.foot_contacts for s in states]),
            np.array([s.foot_heights for s in states]),
        )
        for foot in range(down.shape[1]):
            bars = [(time - period / 2, period) for time in times[down[:, foot]]]
            axes.broken_barh(bars, (-foot - 0.22, 0.2), color="black", linewidth=0, antialiased=False)
            axes.plot(times, heights[:, foot] / spacing - foot, color=COLOURS[0], linewidth=0.8)
        for before, state in zip([None, *states], states[:-1], strict=False):
            if state.command.size and (before is None or (before.command != state.command).any()):
                told = ", ".join(f"{value:.2f}" for value in state.command)
                axes.text(state.time, 1.0, f" told {told}", va="bottom", fontsize=7)
                axes.axvline(state.time, color=GREY, linewidth=0.8)
        axes.set_yticks(-np.arange(down.shape[1]), list(states[0].robot.feet))
        axes.set(ylim=(0.6 - down.shape[1], 1.5), title=_wrapped(label, 110))
    panels[-1].set_xlabel(
        f"Seconds. Bars: on the ground. Lines: height, with rows {100 * spacing:.0f} cm apart"
    )


def _line(axes: Any, x: np.ndarray, y: Estimate, colour: str) -> Any:
    if y.low is not None and len(x) == 1:
        axes.vlines(x, y.low, y.high, colour, alpha=0.3, linewidth=4)
    elif y.low is not None:
        axes.fill_between(x, y.low, y.high, color=colour, alpha=0.18, linewidth=0)
    marker = "o" if 0 < len(x) < 4 else ""
    return axes.plot(x, y.value, "-" if len(x) else ":", color=colour, marker=marker)[0]


def _count_from_zero(axes: Any, name: str) -> None:
    axes.set(xlabel=name, xlim=(0, None))
    axes.xaxis.set_major_formatter(
        lambda value, _: ticker.EngFormatter(sep="")(value) if value >= 1 else f"{value:g}"
    )
    axes.locator_params(nbins=6)


def _positions(axes: Any, values: Sequence[Any]) -> np.ndarray:
    """Numbers on a scale that suits them; anything else as evenly spaced names."""
    if all(map(is_number, values)):
        if min(values) > 0 and max(values) / min(values) >= 50 and not isinstance(max(values), int):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        return np.array(values, float)
    names = list(dict.fromkeys(map(as_text, values)))
    axes.set_xticks(range(len(names)), [_wrapped(name, 14) for name in names])
    axes.margins(x=0.2)
    return np.array([names.index(as_text(value)) for value in values], float)


def _grid(figure: Any, count: int, columns: int, height: float, **shared: bool) -> list[Any]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure.set_figheight(0.4 + height * rows)
    panels = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in panels[count:]:
        unused.remove()
    return panels[:count]


def _legend(figure: Any, handles: Sequence[Any], labels: Sequence[str]) -> None:
    labels = [_wrapped(label, 100) for label in labels]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), 110 // (longest + 8)))
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + 0.17 * lines)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=4, placeholder="…", break_on_hyphens=False) or " "
