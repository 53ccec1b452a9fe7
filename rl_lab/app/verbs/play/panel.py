"""The page's controls: sliders and keys for the command, buttons, and the plots of speed."""

import math
import queue
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import viser

from rl_lab.app.verbs.play.session import HISTORY_SECONDS, Session
from rl_lab.robots.state import VELOCITY

# Not WASD or the arrows, with which viser moves the camera.
KEYS = {"forward": ("I", "K"), "sideways": ("U", "O"), "yaw_rate": ("J", "L")}
"""The keys that raise and lower each channel of a velocity command."""
PRESSES = 10
"""From one end of a range to the other."""
PUSH_SPEED, MAX_PUSH_SPEED = 0.5, 3.0
PLOT_MARGIN = 0.5
"""In m/s or rad/s, beyond the range of the command."""
PLOTS = (("forward", "m/s", "#1c7ed6"), ("sideways", "m/s", "#2f9e44"), ("yaw_rate", "rad/s", "#e8590c"))


class Panel:
    """Viser calls back on threads of its own, so presses wait in a queue for the simulation's thread.

    Names from the user's files go only into labels and text fields. Markdown would run what is in them.
    """

    def __init__(self, gui: viser.GuiApi, session: Session) -> None:
        self._gui, self._session = gui, session
        self._presses: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        task, floats = session.simulated.task, not session.simulated.robot.fixed_base

        units = {channel.name: channel.unit for channel in task.command_channels}
        # Typed as Any, like the text fields: mypy takes the `value` of viser's inputs for read-only.
        self._sliders: dict[str, Any] = {name: self._add_slider(name, units[name]) for name in session.ranges}
        if task.velocity:
            for name, (more, less) in KEYS.items():
                self._add_key(f"Raise {name}", more, partial(self._nudge, name, 1))
                self._add_key(f"Lower {name}", less, partial(self._nudge, name, -1))
            gui.add_markdown("**I K** forward, back · **U O** sideways · **J L** turn")
            self._add_button("Stop", "X", self._stop)
        if floats:
            speed = gui.add_slider("push (m/s)", 0.1, MAX_PUSH_SPEED, 0.1, PUSH_SPEED, marks=())
            self._add_button("Push", "P", lambda: session.push(speed.value))
        self._add_button("Reset", "R", session.reset)
        self._clock: Any = gui.add_text("This episode", "", disabled=True)
        self._last_episode: Any = gui.add_text("Last episode", "", disabled=True)
        self._plots = [self._add_plot(*each) for each in PLOTS] if floats else []

    def apply(self) -> None:
        """Pass on what the user did since the last call."""
        while not self._presses.empty():
            self._presses.get()()
        for name, slider in self._sliders.items():
            self._session.set_command(name, slider.value)

    def draw(self, pace: float) -> None:
        """`pace` is simulated seconds per real second."""
        session = self._session
        self._clock.value = f"{session.episode_seconds:.1f} s, {pace:.0%} of real time"
        self._last_episode.value = session.last_episode
        seconds, *speeds = np.transpose(session.history)
        for index, plot in enumerate(self._plots):
            # This channel's real speed, and then its command if there is one.
            plot.data = (seconds - session.seconds, *speeds[index :: len(VELOCITY)])

    def _add_slider(self, name: str, unit: str) -> viser.GuiSliderHandle[float]:
        low, high = (round(end, 9) for end in self._session.ranges[name])
        step = 10.0 ** (math.floor(math.log10(high - low)) - 2) if high > low else 1.0
        label, value = f"{name} ({unit})" if unit else name, round(self._session.command[name], 9)
        return self._gui.add_slider(label, low, high, step, value, disabled=low == high)

    def _add_key(self, label: str, key: Any, action: Callable[[], None]) -> None:
        self._gui.add_command(label, hotkey=key).on_trigger(lambda _: self._presses.put(action))

    def _add_button(self, label: str, key: str, action: Callable[[], None]) -> None:
        self._gui.add_button(f"{label} ({key})").on_click(lambda _: self._presses.put(action))
        self._add_key(label, key, action)

    def _add_plot(self, name: str, unit: str, colour: str) -> viser.GuiUplotHandle:
        series: list[viser.uplot.Series] = [{"label": "s"}, {"label": "real", "stroke": colour}]
        # A fixed span of time: viser mistakes one that moves for the user's zoom, when the browser lags.
        scales: dict[str, viser.uplot.Scale] = {"x": {"time": False, "range": (-HISTORY_SECONDS, 0.0)}}
        if self._session.simulated.task.velocity:
            reach = max(*map(abs, self._session.ranges[name])) + PLOT_MARGIN
            scales["y"] = {"range": (-reach, reach)}
            series.append({"label": "commanded", "stroke": "#212529", "dash": (6, 4)})
        seconds = np.array([-HISTORY_SECONDS, 0.0])  # A plot that starts empty never labels its time axis.
        return self._gui.add_uplot(
            (seconds, *(np.zeros(2) for _ in series[1:])),
            tuple(series),
            title=f"{name} ({unit})",
            scales=scales,
            axes=({"size": 30, "ticks": {"size": 3}}, {"space": 20}),
            legend={"live": False},
            padding=(8, 16, 0, 0),
            height=110,
        )

    def _nudge(self, name: str, presses: int) -> None:
        """To a multiple of the key's step, so that the keys can always come back to zero."""
        low, high = self._session.ranges[name]
        if step := (high - low) / PRESSES:
            self._set(name, step * (round(self._sliders[name].value / step) + presses))

    def _stop(self) -> None:
        for name in VELOCITY:
            self._set(name, 0.0)

    def _set(self, name: str, value: float) -> None:
        self._session.set_command(name, value)
        self._sliders[name].value = round(self._session.command[name], 9)
