"""A line with a band for each group, in one panel or many."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_lab.results.figures import canvas
from rl_lab.results.statistics import Estimate

_RUNNING = {"linestyle": "--", "marker": ">", "markevery": [-1]}


class Stray(NamedTuple):
    """A run that has not finished."""

    x: np.ndarray
    y: np.ndarray
    running: bool


class Curve(NamedTuple):
    """One group's line. `strays` are runs that it does not include."""

    label: str
    colour: str
    x: np.ndarray
    y: Estimate
    strays: Sequence[Stray] = ()


class Panel(NamedTuple):
    """`level` is a value to mark with a dashed line."""

    curves: Sequence[Curve]
    x_name: str
    title: str = ""
    log: bool = False
    level: float | None = None


def curve_panels(panels: Sequence[Panel], y_name: str, figure: Any, share_y: bool = False) -> None:
    height = 1.8 if len(panels) > 2 else min(2.2, 0.5 * figure.get_figwidth())
    grid = canvas.grid(figure, len(panels), 4, height, sharey=share_y)
    handles: dict[str, Any] = {}
    for axes, panel in zip(grid, panels, strict=True):
        handles |= {curve.label: _line(axes, curve) for curve in panel.curves}
        for curve in panel.curves:
            for x, y, running in curve.strays:
                style = _RUNNING if running else {"linestyle": ":", "marker": "." if len(y) == 1 else ""}
                axes.plot(x, y, color=curve.colour, linewidth=0.8, **style)
        if panel.level is not None:
            axes.axhline(panel.level, color=canvas.GREY, linestyle="--", linewidth=0.8)
        if panel.log:
            canvas.log_scale(axes.yaxis)
        if panel.title:
            axes.set_title(canvas.fitted(panel.title, axes))
        if axes in canvas.bottom_edge(grid) or panel.x_name != panels[-1].x_name:
            axes.set_xlabel(canvas.fitted(panel.x_name, axes))
        _count_from_zero(axes)
    if y_name:
        for axes in canvas.left_edge(grid):
            axes.set_ylabel(canvas.wrapped(y_name, 24))
    if any(stray.running for panel in panels for curve in panel.curves for stray in curve.strays):
        sample = grid[0].plot([], [], color=canvas.GREY, linewidth=0.8, linestyle="--", marker=">")
        handles["Still running"] = sample[0]
    canvas.legend(figure, handles)


def _line(axes: Any, curve: Curve) -> Any:
    x, y = curve.x, curve.y
    if y.low is not None and len(x) == 1:
        axes.vlines(x, y.low, y.high, curve.colour, alpha=0.3, linewidth=4)
    elif y.low is not None:
        axes.fill_between(x, y.low, y.high, color=curve.colour, alpha=0.18, linewidth=0)
    marker = "o" if 0 < len(x) < 4 else ""
    return axes.plot(x, y.value, "-" if len(x) else ":", color=curve.colour, marker=marker)[0]


def _count_from_zero(axes: Any) -> None:
    axes.set_xlim(0, None)
    axes.xaxis.set_major_formatter(
        lambda value, _: canvas.ticker.EngFormatter(sep="")(value) if value >= 1 else f"{value:g}"
    )
    axes.locator_params("x", nbins="auto", steps=[1, 2, 5, 10])
