"""Final scores: of groups, of reward terms, and of a search's trials."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_lab.results.figures import canvas
from rl_lab.results.labels import COLOURS
from rl_lab.results.records import Metric
from rl_lab.results.statistics import Estimate


class Interval(NamedTuple):
    label: str
    colour: str
    estimate: Estimate
    points: np.ndarray


def intervals(rows: Sequence[Interval], name: str, figure: Any) -> None:
    axes = _rows(figure, [row.label for row in rows])
    axes.use_sticky_edges = False
    places, colours = np.arange(len(rows)), [row.colour for row in rows]
    for place, (_, colour, estimate, _) in enumerate(rows):
        if estimate.low is not None:
            axes.barh(place, estimate.high - estimate.low, 0.55, estimate.low, color=colour, alpha=0.3)
    owners = np.repeat(places, [len(row.points) for row in rows])
    axes.scatter(np.concatenate([row.points for row in rows]), owners, 9, [colours[o] for o in owners])
    axes.vlines([row.estimate.value for row in rows], places - 0.33, places + 0.33, "black")
    axes.set_xlabel(canvas.wrapped(name, canvas.letters(figure, 0.5)))


def reward_terms(groups: Sequence[tuple[str, str, Mapping[str, float]]], figure: Any) -> None:
    """`groups` has a label, a colour, and each term's sum over an episode."""
    terms = list(dict.fromkeys(term for _, _, sums in groups for term in sums))
    axes, height = _rows(figure, [term.replace("_", " ") for term in terms]), 0.8 / len(groups)
    handles = {}
    for index, (label, colour, sums) in enumerate(groups):
        places = np.arange(len(terms)) - 0.4 + (index + 0.5) * height
        handles[label] = axes.barh(places, [sums.get(term, math.nan) for term in terms], height, color=colour)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xlabel("Sum over an episode")
    figure.set_figheight(max(figure.get_figheight(), 0.6 + 0.06 * len(terms) * len(groups)))
    canvas.legend(figure, handles)


def trials(finals: Sequence[float], values: Mapping[str, Sequence[Any]], metric: Metric, figure: Any) -> None:
    """`finals` against each of `values`. The first is the trial's number, in rising order."""
    scores = metric.sign * np.array(finals)
    panels, best = canvas.grid(figure, len(values), 3, 1.8, sharey=True), int(scores.argmax())
    for axes, (key, column) in zip(panels, values.items(), strict=True):
        positions = canvas.positions(axes, column)
        axes.plot(positions, finals, "o", color=COLOURS[0], alpha=0.7)
        axes.plot(positions[best], finals[best], "*", color=COLOURS[1], markersize=10)
        axes.set_xlabel(canvas.fitted(key, axes))
    so_far = metric.sign * np.maximum.accumulate(scores)
    panels[0].step(next(iter(values.values())), so_far, where="post", color=canvas.GREY)
    panels[0].locator_params("x", integer=True)
    for axes in canvas.left_edge(panels):
        axes.set_ylabel(canvas.wrapped(f"Final {metric.name}", 22))


def shares(values: Mapping[str, float], marked: Sequence[str], name: str, figure: Any) -> None:
    """A bar for each of `values`, grey unless it is `marked`."""
    axes = _rows(figure, list(values))
    colours = [COLOURS[0] if key in marked else canvas.GREY for key in values]
    axes.barh(range(len(values)), list(values.values()), 0.6, color=colours)
    axes.set(xlabel=canvas.wrapped(name, canvas.letters(figure, 0.5)), xlim=(0, 1))
    axes.xaxis.set_major_formatter("{x:.0%}")


def _rows(figure: Any, labels: Sequence[str]) -> Any:
    """Axes with a row for each label, from the top down."""
    labels = [canvas.wrapped(label, canvas.letters(figure, 0.45)) for label in labels]
    figure.set_figheight(0.6 + len(labels) * (0.14 + 0.12 * max(label.count("\n") + 1 for label in labels)))
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(False, axis="y")
    return axes
