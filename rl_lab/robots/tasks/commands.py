"""Commands: what a task asks of the robot in each episode. Sensors show them, and rewards judge by them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.settings import Fraction, Positive
from rl_lab.core.state import Stateful
from rl_lab.robots.model.guesses import Guess, Guesses, guess_point, guess_tool
from rl_lab.robots.model.names import select
from rl_lab.robots.model.settings import NonNegativeRange, Range, Vector
from rl_lab.robots.robot import Robot
from rl_lab.robots.sim.streams import Streams
from rl_lab.robots.state import GOAL, GOAL_ERROR, TO_OBJECT, VELOCITY, RobotState

_UNITS = dict(zip(VELOCITY, ("m/s", "m/s", "rad/s"), strict=True))


class Command(Stateful, ABC):
    """It is built as `(robot, num_envs, key, *, settings)`, and always serves the whole batch.

    It draws from `streams` alone, so that an episode follows from its seed.
    """

    channels: Sequence[Channel]
    limit = 1000.0
    """The `command` sensor clips to this, either way."""
    ranges: Mapping[str, tuple[float, float]] = {}
    """The least and the greatest value that a channel is given, where that is known. An export has it."""
    tracked_links: Sequence[str] = ()
    """As for a `Sensor`."""
    guesses: Mapping[str, Guess[Any]] = {}

    @abstractmethod
    def reset(self, state: RobotState, streams: Streams) -> None:
        """Draw for the envs in `state.copies`, whose episodes begin in this state."""

    def resample(self, state: RobotState, streams: Streams) -> bool:
        """Called for all envs once a step is scored. Returns whether any env's command was changed."""
        return False

    @abstractmethod
    def __call__(self, state: RobotState) -> np.ndarray:
        """The values of `channels`, with a row for each of `state.copies`."""


class UniformCommand(Command):
    """Numbers that are each drawn uniformly, and drawn again at intervals.

    ranges: Each channel's name, with its `[low, high]`. `forward`, `sideways` and `yaw_rate` together are a
        velocity command.
    every: Seconds between draws.
    standing: The share of draws that are all zero.
    """

    saved = ("_command", "_next_draw")

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        *,
        ranges: Annotated[dict[str, Range], Field(min_length=1)],
        every: Positive = 5.0,
        standing: Fraction = 0.0,
    ) -> None:
        self.channels = [Channel(name, _UNITS.get(name, "")) for name in ranges]
        self.is_velocity = ranges.keys() >= set(VELOCITY)
        self._low, self._high = bounds = np.transpose(list(ranges.values()))
        self.limit = max(100.0, float(np.abs(bounds).max()))
        self.ranges = {
            name: (min(low, 0.0), max(high, 0.0)) if standing else (low, high)
            for name, (low, high) in ranges.items()
        }
        self._every, self._standing = every, standing
        self._command, self._next_draw = np.zeros((num_envs, len(ranges))), np.zeros(num_envs)
        self.shares, self.rates = np.ones(num_envs), np.ones(num_envs)
        """A curriculum's factors for each env: on the values, and on how often they are drawn."""

    def reset(self, state: RobotState, streams: Streams) -> None:
        self._draw(state.copies, state.time, streams)

    def resample(self, state: RobotState, streams: Streams) -> bool:
        due = np.flatnonzero(state.time >= self._next_draw)
        if len(due):
            self._draw(due, state.time[due], streams)
        return len(due) > 0

    def __call__(self, state: RobotState) -> np.ndarray:
        return self._command[state.copies]

    def _draw(self, env_ids: np.ndarray, time: np.ndarray, streams: Streams) -> None:
        drawn = streams.uniform(env_ids, self._low, self._high, len(self.channels))
        self._command[env_ids] = drawn * self.shares[env_ids, None]
        if self._standing:
            self._command[env_ids[streams.uniform(env_ids) < self._standing]] = 0.0
        wait = self._every / np.maximum(self.rates[env_ids], 1e-9)
        self._next_draw[env_ids] = time + wait - 1e-9  # So that rounding cannot make it a step late.


class GoalCommand(Command):
    """A goal, then the way to it from what must get there, in the base's frame. Its keys are `GoalTask`'s."""

    saved = ("goals",)
    channels: Sequence[Channel] = tuple(Channel(name, "m") for name in GOAL + GOAL_ERROR)

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        *,
        link: str | None = None,
        point: Vector | None = None,
        radius: Positive = 0.05,
    ) -> None:
        links, guessed = list(robot.links), Guesses()
        if robot.hand and link is None and point is None:
            link, point = robot.hand.link, robot.hand.point.tolist()
        pulled = robot.description.pulled_by(robot.joints)
        moving = [joint.name for joint in (*robot.joints, *pulled) if any(joint.axis)] or robot.joint_names
        if link is None:
            link = guessed.adopt(f"{key}.link", guess_tool(robot.description, moving))
        link = select([link], links, f"{key}.link", "link")[0]
        if point is None:
            guess = guess_point(robot.description, link, moving)
            point = guessed.adopt(f"{key}.point", guess) if any(guess.value) else guess.value
        self._robot, self._link, self._point = robot, link, np.array(point)
        self.radius, self.guesses, self.tracked_links = radius, guessed, [link]
        self._pulled = [robot.description.joint_index[joint.name] for joint in pulled]
        lower, upper = (
            np.clip([(joint.lower, joint.upper) for joint in pulled], -np.pi, np.pi).reshape(-1, 2).T
        )
        self._low = np.append(np.maximum(robot.rest - robot.travel, robot.lower), lower)
        self._high = np.append(np.minimum(robot.rest + robot.travel, robot.upper), upper)
        poses = np.random.default_rng(0).uniform(self._low, self._high, (3, len(self._low)))
        if np.ptp(self._link_positions(poses), axis=0).max() < 1e-6:
            raise UserError(
                f"{key}.link={link}: no actuated joint moves its point {point}. Name another of "
                f"{', '.join(links)}, or give a {key}.point off the joint's axis."
            )
        self.goals = np.zeros((num_envs, 3))
        """In the world's frame."""

    def __call__(self, state: RobotState) -> np.ndarray:
        goal = state.to_base(self.goals[state.copies])
        return np.concatenate((goal, goal - self._achieved(state)), axis=1)

    def _achieved(self, state: RobotState) -> np.ndarray:
        return state.link_position(self._link, self._point)

    def _link_positions(self, angles: np.ndarray) -> np.ndarray:
        """In the world, with the base at its start. `angles` has the actuated joints, then pulled ones."""
        robot, description = self._robot, self._robot.description
        actuated, pulled = np.split(angles, [len(robot.joints)], axis=1)
        poses = robot.pose + robot.spread(actuated - robot.rest)
        poses[:, self._pulled] = pulled
        poses = description.with_mimics(poses)
        frames = description.forward_kinematics(poses)[:, robot.links[self._link], :3]
        return frames @ np.append(self._point, 1.0) - robot.base_origin + robot.start


class ReachCommand(GoalCommand):
    """Where the link would be in a random pose within the robot's `travel`."""

    ATTEMPTS = 20

    def reset(self, state: RobotState, streams: Streams) -> None:
        env_ids = state.copies
        for _ in range(self.ATTEMPTS):
            poses = streams.uniform(env_ids, self._low, self._high, len(self._low))
            self.goals[env_ids] = goals = self._link_positions(poses)
            env_ids = env_ids[goals[:, 2] <= 0]  # A goal under the ground is drawn again.
            if not len(env_ids):
                break


class PushCommand(GoalCommand):
    """A goal for an object, then the way from the link to the object. Its keys are those of `Push`."""

    channels = tuple(Channel(name, "m") for name in GOAL + GOAL_ERROR + TO_OBJECT)

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        *,
        object: str | None = None,
        distance: NonNegativeRange = (0.1, 0.2),
        **settings: Any,
    ) -> None:
        super().__init__(robot, num_envs, key, **settings)
        loose = [name for name, prop in robot.scene.objects.items() if not prop.fixed]
        if not loose:
            raise UserError(f"{key}: there is nothing to push. Add +env.objects.cube.box=[0.05,0.05,0.05].")
        self._object = select([object or "*"], loose, f"{key}.object", "loose object")[0]
        self._distance = distance

    def reset(self, state: RobotState, streams: Streams) -> None:
        assert state.objects
        starts = state.objects.position[:, list(self._robot.scene.objects).index(self._object)]
        length = streams.uniform(state.copies, *self._distance)
        angle = streams.uniform(state.copies, 0, 2 * np.pi)
        direction = np.column_stack((np.cos(angle), np.sin(angle), np.zeros_like(angle)))
        self.goals[state.copies] = starts + length[:, None] * direction

    def __call__(self, state: RobotState) -> np.ndarray:
        to_object = self._achieved(state) - state.link_position(self._link, self._point)
        return np.hstack((super().__call__(state), to_object))

    def _achieved(self, state: RobotState) -> np.ndarray:
        return state.object_position(self._object)
