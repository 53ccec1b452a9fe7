"""A device that writes down all that it is asked to do, and fails on cue when it is first opened."""

import ctypes
import json
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box

import rl_lab
from rl_lab.learners.sac import SAC
from rl_lab.runtime.loggers import LocalLogger

RECORD = Path("bench.jsonl")


def events(kind=None):
    lines = RECORD.read_text().split("\n")[:-1] if RECORD.exists() else []
    return [event for event in map(json.loads, lines) if kind in (None, event["kind"])]


def note(kind, **more):
    with RECORD.open("a") as file:
        file.write(json.dumps({"kind": kind, "pid": os.getpid(), **more}) + "\n")


def hang(block_signals=False, hold_the_gil=False):
    if block_signals:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
    while True:
        ctypes.PyDLL(None).sleep(1000) if hold_the_gil else time.sleep(1000)


class Bench(gymnasium.Env):
    """Its observation is the pendulum's in shape. The last channel counts its steps in thousands."""

    def __init__(self, *, fault: str = "", at: int = 30, dt: float | None = 0.05, torque: float = 2.0):
        self.fault, self.at, self.dt = "" if events("open") else fault, at, dt
        self.observation_space = Box(-np.float32([1, 1, 8]), np.float32([1, 1, 8]))
        self.action_space = Box(-torque, torque, (1,))
        self.steps = len(events("step"))
        note("open")

    def reset(self, *, seed=None, options=None):
        note("reset")
        if self.steps and self.fault == "hang_in_reset":
            hang()
        return self._observation(), {}

    def step(self, action):
        if self.steps == self.at:
            self._fail()
        self.steps += 1
        note("step", action=float(action[0]))
        time.sleep(0.003)
        info = {"intervene_action": [1.9]} if self.fault == "person" and self.steps % 10 == 0 else {}
        return self._observation(), -(float(action[0] - 1) ** 2), False, False, info

    def close(self):
        note("close")
        if self.fault == "hang_in_close":
            hang()

    def _observation(self):
        count = np.nan if self.fault == "bad_reading" and self.steps > self.at else self.steps / 1000
        return np.float32([np.cos(self.steps), np.sin(self.steps), count])

    def _fail(self):
        if self.fault in ("holds_the_gil", "killed"):  # The journal's thread gets no turn after these.
            while len(Path("run/device/steps.jsonl").read_bytes().splitlines()) < self.at:
                time.sleep(0.01)
        match self.fault:
            case "raise":
                raise ValueError("the motor is hot")
            case "exit":
                sys.exit(0)
            case "hang" | "hang_in_close":
                hang()
            case "stuck_in_c":
                hang(block_signals=True)
            case "holds_the_gil":
                hang(block_signals=True, hold_the_gil=True)
            case "killed":
                os.kill(os.getpid(), signal.SIGKILL)


class RobotDriver(gymnasium.Wrapper):
    """It never steps the simulation that it wraps."""

    def __init__(self, *, run: str = "simulated"):
        super().__init__(rl_lab.load_env(run))
        self.reading = self.observation_space.sample()
        note("open")

    def reset(self, *, seed=None, options=None):
        note("reset")
        return self.reading, {}

    def step(self, action):
        note("step")
        return self.reading, 0.0, False, False, {}

    def close(self):
        note("close")


class BlockingLogger(LocalLogger):
    """Holds the run's own process up until the device is closed."""

    def log(self, row):
        note("blocked")
        while not events("close"):
            time.sleep(0.05)


class BreakingSAC(SAC):
    def update(self, batch):
        if len(events("open")) == 1 and events("step"):
            raise ValueError("the learner broke")
        return super().update(batch)


class BrokenSAC(SAC):
    def update(self, batch):
        raise ValueError("the learner is broken")
