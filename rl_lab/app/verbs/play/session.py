"""A policy at work on one simulated robot, under the user's commands and pushes."""

import math
import sys
from collections import deque

import numpy as np
from gymnasium.wrappers import TimeAwareObservation, TimeLimit

from rl_lab.envs.extras import SimulatedRobot, layers_of, require
from rl_lab.envs.flat import SUCCESS, Episode, FlatEnv
from rl_lab.robots.sim.streams import Streams
from rl_lab.robots.state import VELOCITY, RobotState
from rl_lab.robots.tasks.commands import Command, UniformCommand
from rl_lab.runtime.evaluation import Act

HISTORY_SECONDS = 10.0


class ManualCommand(Command):
    """Takes the place of a command that is drawn at random, and gives the user's values."""

    def __init__(self, drawn: UniformCommand, values: dict[str, float]) -> None:
        self.channels, self._values = drawn.channels, values

    def reset(self, state: RobotState, streams: Streams) -> None:
        """The user's values outlast an episode."""

    def __call__(self, state: RobotState) -> np.ndarray:
        return np.array([[self._values[channel.name] for channel in self.channels]])


class Session:
    """Episode follows episode. One that the user steers has no time limit, unless `keeps_time_limit`.

    ranges: Those of the command's channels that the user sets. The task sets any others, such as a goal.
    command: Their values. Change them with `set_command`.
    seconds: Simulated so far, over all episodes.
    history: A row for each recent step: `seconds`, the real `VELOCITY`, and the commanded one, if any.
    last_episode: How it ended, in words.
    """

    def __init__(
        self, env: FlatEnv, act: Act, rng: np.random.Generator, keeps_time_limit: bool = False
    ) -> None:
        self.simulated = require(env.vector, SimulatedRobot)
        self._act, self._rng = act, rng
        self.ranges: dict[str, tuple[float, float]] = {}
        self.command: dict[str, float] = {}
        commands = self.simulated.task.commands
        for index, each in enumerate(commands):
            if isinstance(each, UniformCommand):
                self.ranges |= each.ranges
                commands[index] = ManualCommand(each, self.command)
        for name in self.ranges:
            self.set_command(name, 0.0)

        # Not the env as it came, which may keep every action of an episode, for a checkpoint.
        self.env = FlatEnv(env.vector, env.codec, env.time_limit)
        sees_time = layers_of(env.vector, TimeAwareObservation)
        if self.ranges and not keeps_time_limit and not sees_time:
            self.env.time_limit = math.inf
            for limit in layers_of(env.vector, TimeLimit):
                limit._max_episode_steps = sys.maxsize
        self.seconds, self.last_episode = 0.0, ""
        self.history: deque[tuple[float, ...]] = deque(maxlen=math.ceil(HISTORY_SECONDS / self.simulated.dt))
        self.reset()

    def set_command(self, name: str, value: float) -> None:
        low, high = self.ranges[name]
        self.command[name] = min(max(value, low), high)

    def reset(self) -> None:
        self.env.start(self._rng)
        self.episode_seconds = 0.0

    def push(self, speed: float) -> None:
        """Change the base's velocity by this much, in a random horizontal direction."""
        angle = self._rng.uniform(0, 2 * math.pi)
        self.simulated.engine.push([speed * math.cos(angle), speed * math.sin(angle), 0.0])

    def step(self) -> float:
        """One decision of the policy. Returns the seconds that it simulated."""
        env = self.env
        env.step(self._act(env.observation, env.lengths == 0))
        state = self.simulated.robot_state()
        elapsed = float(state.time[0]) - self.episode_seconds
        self.seconds += elapsed
        self.episode_seconds = float(state.time[0])
        # The velocities that evaluation compares with the command.
        forward, sideways, _ = state.along_base(state.mean_world_velocity)[0]
        commanded = state.commanded(*VELOCITY)[0] if self.simulated.task.velocity else ()
        self.history.append((self.seconds, forward, sideways, state.angular_velocity[0, 2], *commanded))
        if env.finished:
            self.last_episode = f"{_outcome(env.finished[0])}, at {self.episode_seconds:.1f} s"
            self.episode_seconds = 0.0
        return elapsed


def _outcome(episode: Episode) -> str:
    totals = episode.totals
    words = [name.removeprefix("ending/") for name in totals if name.startswith("ending/") and totals[name]]
    if SUCCESS in totals:
        words.append("success" if totals[SUCCESS] else "no success")
    return ", ".join(words) or "time limit"
