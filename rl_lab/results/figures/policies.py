"""One run in detail: its model's predictions, its robustness, and its gait."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rl_lab.results.figures import canvas
from rl_lab.results.labels import COLOURS
from rl_lab.results.tables import as_text

if TYPE_CHECKING:  # It would import torch, which a report has no need of.
    from rl_lab.robots.state import RobotState


def predictions(
    channels: Sequence[str], truth: np.ndarray, predicted: np.ndarray, source: str, figure: Any
) -> None:
    """`source` names the truth. A row of NaN parts two stretches."""
    panels = canvas.grid(figure, len(channels), 3, 1.3, sharex=True)
    steps = np.arange(1, len(truth) + 1)
    for index, (axes, name) in enumerate(zip(panels, channels, strict=True)):
        handles = axes.plot(steps, truth[:, index], color="black", linewidth=1)
        handles += axes.plot(steps, predicted[:, index], "--", color=COLOURS[1])
        axes.set_title(canvas.fitted(name, axes))
        axes.locator_params(nbins=4)
    for axes in canvas.bottom_edge(panels):
        name = "Stretches, one after another" if np.isnan(truth).any() else "Steps ahead"
        axes.set_xlabel(canvas.fitted(name, axes))
        axes.tick_params(labelbottom=True)
    canvas.legend(figure, {source: handles[0], "Model, fed its own predictions": handles[1]})


def channel_errors(
    channels: Sequence[str], panels: Mapping[str, Mapping[str, np.ndarray]], figure: Any
) -> None:
    """A panel for each horizon, with each channel's relative error on each kind of data."""
    figure.set_figheight(0.9 + 0.15 * len(channels))
    handles = {}
    grid = figure.subplots(1, len(panels), squeeze=False, sharex=True, sharey=True)[0]
    for axes, (title, errors) in zip(grid, panels.items(), strict=True):
        styles = [(COLOURS[1], "o"), (COLOURS[0], "x")]
        for (label, values), (colour, marker) in zip(errors.items(), styles, strict=False):
            (handles[label],) = axes.plot(values, range(len(channels)), marker, color=colour, markersize=5)
        axes.axvline(1, color=canvas.GREY, linestyle="--", linewidth=0.8)
        axes.set_title(title)
        axes.set_xlabel(canvas.wrapped('Error, over that of "nothing changes"', canvas.letters(figure, 0.3)))
    canvas.log_scale(grid[0].xaxis)
    room = canvas.letters(figure, 0.38)
    names = [name if len(name) <= room else f"…{name[-room:]}" for name in channels]
    grid[0].set_yticks(range(len(channels)), names)
    grid[0].set_ylim(len(channels) - 0.5, -0.5)
    canvas.legend(figure, handles)


def robustness(episodes: Sequence[Mapping[str, Any]], keys: Sequence[str], figure: Any) -> None:
    """Mean return, and each episode's, against the first key; a line for each combination of the others."""
    figure.set_size_inches(canvas.WIDTH / 2 if len(keys) == 1 else canvas.WIDTH, 2.4)
    axes = figure.subplots()
    positions = canvas.positions(axes, [episode[keys[0]] for episode in episodes])
    returns = np.array([episode["return"] for episode in episodes])
    lines = np.array([", ".join(f"{key}={as_text(e[key])}" for key in keys[1:]) for e in episodes])
    handles = {}
    for index, label in enumerate(dict.fromkeys(lines.tolist())):
        x, y, colour = positions[lines == label], returns[lines == label], COLOURS[index % len(COLOURS)]
        axes.plot(x, y, ".", color=colour, alpha=0.35)
        (handles[label],) = axes.plot(np.unique(x), [y[x == at].mean() for at in np.unique(x)], color=colour)
    axes.set(xlabel=canvas.wrapped(keys[0], 48), ylabel="Return: mean, and each episode")
    if len(keys) > 1:
        canvas.legend(figure, handles)


def footfalls(walks: Mapping[str, Sequence["RobotState"]], figure: Any) -> None:
    """A row for each foot: a bar while it is down, and above that its height."""
    robot = next(iter(walks.values()))[0].robot
    spacing = round(25 * robot.legs.length) / 100 or 0.01
    panels = canvas.grid(figure, len(walks), 1, 0.4 + 0.3 * len(robot.feet), sharex=True)
    for axes, (label, states) in zip(panels, walks.items(), strict=True):
        times, period = np.array([state.time for state in states]), states[0].period
        down = np.array([state.foot_contacts for state in states])
        heights = np.array([state.foot_heights for state in states])
        for foot in range(down.shape[1]):
            bars = [(time - period / 2, period) for time in times[down[:, foot]]]
            axes.broken_barh(bars, (-foot - 0.22, 0.2), color="black", linewidth=0, antialiased=False)
            axes.plot(times, heights[:, foot] / spacing - foot, color=COLOURS[0], linewidth=0.8)
        for before, state in zip([None, *states], states[:-1], strict=False):
            if state.command.size and (before is None or (before.command != state.command).any()):
                told = ", ".join(f"{value:.2f}" for value in state.command)
                axes.text(state.time, 1.0, f" told {told}", va="bottom", fontsize=7)
                axes.axvline(state.time, color=canvas.GREY, linewidth=0.8)
        axes.set_yticks(-np.arange(down.shape[1]), list(states[0].robot.feet))
        axes.set(ylim=(0.6 - down.shape[1], 1.5), title=canvas.wrapped(label, 110))
    panels[-1].set_xlabel(
        f"Seconds. Bars: on the ground. Lines: height, with rows {100 * spacing:.0f} cm apart"
    )
