"""A user's module, with a wrapper that makes things go wrong while FAULTS is set."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np


class Tripwire(gymnasium.Wrapper):
    """Trips at its own step number `at`, or with `at=0` when it is built."""

    def __init__(self, env, *, fault: str = "none", at: int = 75):
        super().__init__(env)
        self.fault, self.left = fault if os.environ.get("FAULTS") else "none", at
        if not at:
            self.trip()

    def step(self, action):
        self.left -= 1
        observation, *rest = super().step(action)
        if self.fault == "drift":  # Differs from process to process, as a real robot would.
            observation = observation + np.float32(os.getpid() % 1000 / 1e4 + time.time() % 1e-3)
        if not self.left:
            self.trip()
            if self.fault == "blind":
                observation = observation * np.nan
        return observation, *rest

    def trip(self):
        if self.fault == "raise":
            raise OverflowError("the gearbox broke")
        if self.fault == "exit":
            sys.exit(0)
        if self.fault == "crash":
            ctypes.string_at(0)
        if self.fault.startswith("SIG"):
            signal.raise_signal(signal.Signals[self.fault])
        if self.fault == "wait":  # Until the test lets it go on.
            Path(f"waiting-{os.getpid()}").touch()
            while not Path("go").exists():
                time.sleep(0.02)
        if self.fault == "crawl":  # Long enough for any signal to arrive first.
            Path(f"waiting-{os.getpid()}").touch()
            self.env = Slow(self.env)


class Slow(gymnasium.Wrapper):
    def step(self, action):
        time.sleep(0.5)
        return super().step(action)
