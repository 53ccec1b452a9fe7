"""What a robot is asked to do: a command, rewards and terminations."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.settings import Fraction, Positive
from rl_lab.core.state import Stateful
from rl_lab.robots.batching import PerCopy, is_batched
from rl_lab.robots.model.guesses import guess_point, guess_tool
from rl_lab.robots.model.names import select
from rl_lab.robots.model.settings import Nodes, NonNegativeRange, Range, Vector, build_parts
from rl_lab.robots.robot import Robot
from rl_lab.robots.sim.streams import Streams
from rl_lab.robots.state import RobotState
from rl_lab.robots.terms import Ending, GoalMissed, GoalTerm, Reward, Term

GOAL_RADIUS = 0.03
"""In pictures, as a share of the robot's size."""


class Task(Stateful):
    """A sum of named terms.

    rewards: Reward terms by name, each logged as `reward/NAME`. Null removes one.
    endings: Terminations by name, each logged as `ending/NAME`. Null removes one.
    """

    saved: ClassVar[tuple[str, ...]] = ("_streams", "_totals")
    command_channels: Sequence[Channel] = ()
    command_limit = 0.0

    def __init__(
        self, robot: Robot, count: int, key: str, *, rewards: Nodes, endings: Nodes | None = None
    ) -> None:
        self.robot, self._count, self._key = robot, count, key
        self._streams = Streams("env.task", count)
        self.terms: list[Term] = []
        self._rewards = self._build(rewards, Reward, f"{key}.rewards")
        self._endings = self._build(endings or {}, Ending, f"{key}.endings")
        if shared := self._rewards.keys() & self._endings.keys():
            raise UserError(f"{key}: '{min(shared)}' names both a reward and a termination. Rename one.")
        self.reward_names = list(self._rewards)
        self.reward_shares: dict[int, np.ndarray] = {}
        """A curriculum's factor on a weight for each copy, by the reward's place."""
        self._rates = np.array([term.weight for term, _ in self._rewards.values()])[:, None]
        weights = {name: term.weight for name, (term, _) in self._endings.items()}
        self._paid = np.flatnonzero(list(weights.values()))
        self._prizes = np.array(list(weights.values()))[self._paid, None]
        paid = [*self._rewards, *filter(weights.get, weights)]
        self._names = [f"reward/{name}" for name in paid] + [f"ending/{name}" for name in weights]
        self._totals = np.zeros((len(self._names), count))

    def reset(self, copies: np.ndarray, seeds: Sequence[int]) -> None:
        """Start these copies' episodes."""
        self._streams.seed(copies, seeds)
        self._totals[:, copies] = 0.0
        for term, function in (self._rewards | self._endings).values():
            if isinstance(function, PerCopy):
                for copy in copies:
                    function.instances[copy].reset(np.array([copy]))
            else:
                term.reset(copies)

    def begin(self, state: RobotState) -> None:
        """See the first state of those episodes, which has no command yet."""

    def command(self, state: RobotState) -> np.ndarray:
        """The values of `command_channels`."""
        return state.command

    def advance(self, state: RobotState) -> None:
        """Change `state.command` for the next step, once this one is scored."""

    def score(self, state: RobotState, void: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rewards for the step that led to `state`, and who terminates. A `void` step earns nothing."""
        ended = self._evaluate(self._endings, state) != 0
        rates = self._rates * state.period * self._evaluate(self._rewards, state)
        for row, shares in self.reward_shares.items():
            rates[row] *= shares
        earned = np.concatenate((rates, self._prizes * ended[self._paid]))
        if np.count_nonzero(void):
            earned[:, void] = ended[:, void] = 0
        self._totals[: len(earned)] += earned
        self._totals[len(earned) :][ended] = 1.0
        # Summed along rows, since down a column the order of the additions depends on the batch's size.
        return np.ascontiguousarray(earned.T).sum(axis=1), ended.any(axis=0)

    def totals(self, state: RobotState, row: int) -> dict[str, float]:
        """The figures so far of the episode in this row of `state`."""
        totals = self._totals[:, state.copies[row]].tolist()
        return dict(zip(self._names, totals, strict=True)) | {"seconds": float(state.time[row])}

    def failed(self) -> np.ndarray:
        """Which copies have met a termination, other than one that is rewarded."""
        endings = self._totals[len(self._totals) - len(self._endings) :]
        return endings[[term.weight <= 0 for term, _ in self._endings.values()]].sum(axis=0) > 0

    def markers(self, copy: int) -> list[tuple[np.ndarray, float]]:
        """The centres and radii of balls to draw in a picture."""
        return []

    def _evaluate(self, terms: dict[str, tuple[Term, Callable[..., Any]]], state: RobotState) -> np.ndarray:
        values = np.empty((len(terms), self._count))
        for row, (name, (_, function)) in enumerate(terms.items()):
            value = np.asarray(function(state))
            if value.size != self._count:
                raise UserError(
                    f"{self._key}: the term '{name}' must give one number for each of the {self._count} "
                    f"copies, and gave the shape {value.shape}."
                )
            values[row] = value.ravel()
        return values

    def _build(self, nodes: Any, kind: type, key: str) -> dict[str, tuple[Term, Callable[..., Any]]]:
        """Each term, and the function that gives its values for the batch."""
        built = {}
        for name, term in build_parts(nodes, kind, key).items():
            if term.needs and term.needs not in [channel.name for channel in self.command_channels]:
                raise UserError(
                    f"{key}.{name}: it needs a task whose command has '{term.needs}'. "
                    "Choose another env/task, or remove the term."
                )
            if term.needs_feet and not self.robot.feet:
                raise UserError(
                    f"{key}.{name}: this robot has no feet. Name them in env.robot.feet, or remove the term."
                )
            self.terms.append(term)
            if is_batched(term.__call__):
                built[name] = term, term
            else:
                built[name] = term, PerCopy(term, nodes[name], self._count, "__call__", f"{key}.{name}")
        return built


class Walk(Task):
    """Locomotion with no command. It logs `distance`, the metres gained along the world's x axis.

    gait_frequency: Of the clock that gait terms and the `clock` sensor follow, in Hz. Null suits the legs.
    """

    def __init__(
        self,
        robot: Robot,
        count: int,
        key: str,
        /,
        *,
        gait_frequency: Positive | None = None,
        **settings: Any,
    ) -> None:
        if robot.fixed_base:
            raise UserError(
                "env.task: a robot with a fixed base cannot walk. "
                "Set env.robot.fixed_base=false, or choose env/task=reach."
            )
        if gait_frequency:
            robot.legs.frequency = gait_frequency
        super().__init__(robot, count, key, **settings)

    def totals(self, state: RobotState, row: int) -> dict[str, float]:
        return super().totals(state, row) | {"distance": float(state.position[row, 0])}


class FollowVelocity(Walk):
    """Locomotion at a commanded velocity in the base's frame, drawn uniformly.

    forward: The command's range in m/s.
    sideways: The command's range in m/s, positive to the left.
    yaw_rate: The command's range in rad/s.
    every: Seconds between commands.
    standing: The share of commands that are zero.
    """

    saved = ("_command", "_next_draw")
    command_channels = (Channel("forward", "m/s"), Channel("sideways", "m/s"), Channel("yaw_rate", "rad/s"))
    command_limit = 100.0

    def __init__(
        self,
        robot: Robot,
        count: int,
        key: str,
        *,
        forward: Range = (-0.3, 0.8),
        sideways: Range = (-0.2, 0.2),
        yaw_rate: Range = (-0.6, 0.6),
        every: Positive = 5.0,
        standing: Fraction = 0.0,
        **settings: Any,
    ) -> None:
        super().__init__(robot, count, key, **settings)
        self._low, self._high = np.transpose([forward, sideways, yaw_rate])
        self._every, self._standing = every, standing
        self._command, self._next_draw = np.zeros((count, 3)), np.zeros(count)
        self.command_shares, self.command_rates = np.ones(count), np.ones(count)

    def reset(self, copies: np.ndarray, seeds: Sequence[int]) -> None:
        super().reset(copies, seeds)
        self._draw(copies, 0.0)

    def command(self, state: RobotState) -> np.ndarray:
        return self._command[state.copies]

    def advance(self, state: RobotState) -> None:
        if len(due := np.flatnonzero(state.time >= self._next_draw)):
            self._draw(due, state.time[due])
            state.set_command(self.command(state))

    def _draw(self, copies: np.ndarray, time: np.ndarray | float) -> None:
        drawn = self._streams.uniform(copies, self._low, self._high, 3)
        self._command[copies] = drawn * self.command_shares[copies, None]
        if self._standing:
            self._command[copies[self._streams.uniform(copies) < self._standing]] = 0.0
        self._next_draw[copies] = time + self._every / np.maximum(self.command_rates[copies], 1e-9) - 1e-9


class GoalTask(Task):
    """Bring something to a goal with one link. It logs `goal_distance` and success at the episode's end.

    The command begins with the goal, then the way from that thing to the goal, both in the base's frame.

    link: The link that does it. Null takes the tool at the end of the arm.
    point: Which point of it, in its frame. Null takes the origin, or the far end if the origin cannot move.
    radius: How near the goal counts as a success, in metres.
    """

    saved = ("_goals",)
    command_channels = tuple(Channel(f"{part}.{axis}", "m") for part in ("goal", "error") for axis in "xyz")
    command_limit = 1000.0

    def __init__(
        self,
        robot: Robot,
        count: int,
        key: str,
        *,
        link: str | None = None,
        point: Vector | None = None,
        radius: Positive = 0.05,
        **settings: Any,
    ) -> None:
        super().__init__(robot, count, key, **settings)
        links = list(robot.links)
        if link is None:
            self.link = robot.adopt(f"{key}.link", guess_tool(robot.description, robot.joint_names))
        else:
            self.link = select([link], links, f"{key}.link", "link")[0]
        if point is None:
            guess = guess_point(robot.description, self.link, robot.joint_names)
            point = robot.adopt(f"{key}.point", guess) if any(guess.value) else guess.value
        self.point = np.array(point)
        self._low = np.maximum(robot.rest - robot.travel, robot.lower)
        self._high = np.minimum(robot.rest + robot.travel, robot.upper)
        poses = np.random.default_rng(0).uniform(self._low, self._high, (3, len(robot.joints)))
        if np.ptp(self._places(poses), axis=0).max() < 1e-6:
            raise UserError(
                f"{key}.link={self.link}: no actuated joint moves its point {point}. Name another of "
                f"{', '.join(links)}, or give a {key}.point off the joint's axis."
            )
        robot.track(self.link)
        self._goals = np.zeros((count, 3))
        self.radius = radius
        for term, function in self._rewards.values():
            for instance in function.instances if isinstance(function, PerCopy) else [term]:
                if isinstance(instance, GoalMissed):
                    instance.radius = radius

    def command(self, state: RobotState) -> np.ndarray:
        goal = state.to_base(self._goals[state.copies])
        return np.concatenate((goal, goal - self._achieved(state)), axis=1)

    def compute_reward(self, achieved: np.ndarray, desired: np.ndarray, period: float) -> np.ndarray:
        """What a step that ends so earns from the terms that depend on the goal."""
        distance = np.linalg.norm(np.subtract(achieved, desired), axis=-1)
        terms = [term for term in self.terms if isinstance(term, GoalTerm)]
        earned = (
            term.weight * (period if isinstance(term, Reward) else 1) * term.at(distance) for term in terms
        )
        return sum(earned, np.zeros_like(distance))

    def compute_terminated(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(np.subtract(achieved, desired), axis=-1)
        endings = [term for term, _ in self._endings.values() if isinstance(term, GoalTerm)]
        return sum((term.at(distance) for term in endings), np.zeros_like(distance)) > 0

    def totals(self, state: RobotState, row: int) -> dict[str, float]:
        return super().totals(state, row) | {"goal_distance": float(np.linalg.norm(state.command[row, 3:6]))}

    def markers(self, copy: int) -> list[tuple[np.ndarray, float]]:
        return [(self._goals[copy], GOAL_RADIUS * self.robot.size)]

    def _achieved(self, state: RobotState) -> np.ndarray:
        return state.link_position(self.link, self.point)

    def _places(self, angles: np.ndarray) -> np.ndarray:
        """Where the link is in the world, with the base at its start and the actuated joints at `angles`."""
        robot, description = self.robot, self.robot.description
        poses = description.with_mimics(robot.pose + robot.spread(angles - robot.rest))
        in_base = description.forward_kinematics(poses)[:, robot.links[self.link], :3] @ np.append(
            self.point, 1.0
        )
        return in_base - robot.base_origin + robot.start


class Reach(GoalTask):
    """Bring the link to where it would be in a random pose within the robot's `travel`."""

    ATTEMPTS = 20

    def reset(self, copies: np.ndarray, seeds: Sequence[int]) -> None:
        super().reset(copies, seeds)
        for _ in range(self.ATTEMPTS):
            poses = self._streams.uniform(copies, self._low, self._high, len(self._low))
            self._goals[copies] = goals = self._places(poses)
            if not len(copies := copies[goals[:, 2] <= 0]):
                break


class Push(GoalTask):
    """Push an object to a goal at its own height. The command ends with the way from the link to the object.

    object: Which of `env.objects`. Null takes the first that is not fixed.
    distance: The range of the goal's distance from the object's start, in metres, in any direction.
    """

    command_channels = (*GoalTask.command_channels, *(Channel(f"object.{axis}", "m") for axis in "xyz"))

    def __init__(
        self,
        robot: Robot,
        count: int,
        key: str,
        *,
        object: str | None = None,
        distance: NonNegativeRange = (0.1, 0.2),
        **settings: Any,
    ) -> None:
        super().__init__(robot, count, key, **settings)
        if not (loose := [name for name, prop in robot.scene.objects.items() if not prop.fixed]):
            raise UserError(f"{key}: there is nothing to push. Add +env.objects.cube.box=[0.05,0.05,0.05].")
        self.object, self._distance = (
            select([object or "*"], loose, f"{key}.object", "loose object")[0],
            distance,
        )

    def begin(self, state: RobotState) -> None:
        assert state.objects
        starts = state.objects.position[:, list(self.robot.scene.objects).index(self.object)]
        length, angle = (
            self._streams.uniform(state.copies, *each) for each in (self._distance, (0, 2 * np.pi))
        )
        self._goals[state.copies] = starts + (length * (np.cos(angle), np.sin(angle), 0 * angle)).T

    def command(self, state: RobotState) -> np.ndarray:
        return np.hstack((super().command(state), self._achieved(state) - super()._achieved(state)))

    def _achieved(self, state: RobotState) -> np.ndarray:
        return state.object_position(self.object)


def by_base(
    robot: Robot, count: int, key: str, *, fixed: Callable[..., Task], floating: Callable[..., Task]
) -> Task:
    """Choose a task by the kind of robot.

    fixed: The task for a robot with a fixed base.
    floating: The task for any other.
    """
    if robot.fixed_base:
        return fixed(robot, count, f"{key}.fixed")
    return floating(robot, count, f"{key}.floating")
