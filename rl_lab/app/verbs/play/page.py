"""Serves a session's page with viser, and steps the session in real time."""

import contextlib
import io
import time
from collections.abc import Iterator

import viser

from rl_lab.app.verbs.play.address import LOOPBACK
from rl_lab.app.verbs.play.panel import Panel
from rl_lab.app.verbs.play.scene import SceneView
from rl_lab.app.verbs.play.session import Session

FRAME_SECONDS = 1 / 30
PANEL_SECONDS = 0.25
IDLE_SECONDS = 0.1
MAX_LAG = 0.1
"""In seconds. A longer delay is not made up for, since the robot would then move too fast."""


class LocalServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Viser would publish the page through its makers' relay, for any client that asks."""


class Page:
    def __init__(self, server: viser.ViserServer, session: Session) -> None:
        self._server, self.session, self.port = server, session, server.get_port()
        server.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        self.view, self.panel = SceneView(server, session.simulated), Panel(server.gui, session)
        self.view.draw()

    def run(self) -> None:
        """Until the process is stopped. The robot waits while no browser has the page open."""
        while True:
            self.play_while_watched()
            time.sleep(IDLE_SECONDS)

    def is_watched(self) -> bool:
        return bool(self._server.get_clients())

    def play_while_watched(self) -> None:
        step_due = frame_due = panel_drawn = time.monotonic()
        simulated = 0.0  # Seconds since the panel was drawn.
        while self.is_watched():
            self.panel.apply()
            elapsed = self.session.step()
            simulated += elapsed
            step_due = max(step_due + elapsed, time.monotonic() - MAX_LAG)
            time.sleep(max(step_due - time.monotonic(), 0.0))
            now = time.monotonic()
            if now >= frame_due:
                with self._server.atomic():
                    self.view.draw()
                frame_due = now + FRAME_SECONDS
            if now >= panel_drawn + PANEL_SECONDS:
                self.panel.draw(pace=simulated / (now - panel_drawn))
                panel_drawn, simulated = now, 0.0


@contextlib.contextmanager
def serving(session: Session, port: int, title: str) -> Iterator[Page]:
    with contextlib.redirect_stdout(io.StringIO()):  # Viser prints a banner as it starts and stops.
        server = LocalServer(LOOPBACK, port, label=title, verbose=False)
    try:
        yield Page(server, session)
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()
