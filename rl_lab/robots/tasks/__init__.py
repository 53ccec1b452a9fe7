"""What a robot is asked to do: commands, rewards and terminations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.core.settings import Fraction, Positive
from rl_lab.core.state import pack, unpack
from rl_lab.robots import gait
from rl_lab.robots.batching import PerEnv, is_batched
from rl_lab.robots.model.guesses import Guess
from rl_lab.robots.model.names import select
from rl_lab.robots.model.settings import Nodes, NonNegativeRange, Range, Vector, build_parts
from rl_lab.robots.robot import Robot
from rl_lab.robots.sim.streams import Streams
from rl_lab.robots.state import GOAL_ERROR, VELOCITY, RobotState
from rl_lab.robots.tasks.commands import Command, GoalCommand, PushCommand, ReachCommand, UniformCommand
from rl_lab.robots.terms import Ending, GoalMissed, Reward, Term


class Task:
    """A sum of named terms.

    commands: What is asked of the robot, by name. They follow the task's own, if it has one.
    rewards: Reward terms by name, each logged as `reward/NAME`. Null removes one.
    endings: Terminations by name, each logged as `ending/NAME`. Null removes one.
    """

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        own_command: Command | None = None,
        /,
        *,
        commands: Nodes | None = None,
        rewards: Nodes,
        endings: Nodes | None = None,
    ) -> None:
        self._num_envs, self._key = num_envs, key
        self._commands = _build_commands(own_command, commands or {}, robot, num_envs, key)
        self.commands = [command for command, _ in self._commands]
        self.command_channels = [channel for command in self.commands for channel in command.channels]
        self._command_names = tuple(channel.name for channel in self.command_channels)
        for name in self._command_names:
            if self._command_names.count(name) > 1:
                raise UserError(f"{key}.commands: two commands have the channel '{name}'. Remove one.")
        uniform = [each for each in self.commands if isinstance(each, UniformCommand)]
        self.velocity = next((each for each in uniform if each.is_velocity), None)
        self.goal = next((each for each in self.commands if isinstance(each, GoalCommand)), None)
        for command in self.commands:
            robot = robot.with_guesses(command.guesses)
        self.robot = robot
        """With what this task guessed or set."""

        self.terms: list[Term] = []
        self._rewards = self._build(rewards, Reward, f"{key}.rewards")
        self._endings = self._build(endings or {}, Ending, f"{key}.endings")
        if shared := self._rewards.keys() & self._endings.keys():
            raise UserError(f"{key}: '{min(shared)}' names both a reward and a termination. Rename one.")
        self.reward_names = list(self._rewards)
        terms = self._rewards | self._endings
        self.weights = {name: float(term.weight) for name, (term, _) in terms.items() if term.weight}
        self.reward_shares: dict[int, np.ndarray] = {}
        """A curriculum's factor on a weight for each env, by the reward's place."""
        self._rates = np.array([term.weight for term, _ in self._rewards.values()])[:, None]
        weights = np.array([term.weight for term, _ in self._endings.values()], float)
        self._paid = np.flatnonzero(weights)
        """The terminations that earn or cost something."""
        self._prizes = weights[self._paid, None]
        paid = [*self._rewards, *(name for name, (term, _) in self._endings.items() if term.weight)]
        self._names = [f"reward/{name}" for name in paid] + [f"ending/{name}" for name in self._endings]
        self._totals = np.zeros((len(self._names), num_envs))

    def reset(self, state: RobotState, seeds: Sequence[int]) -> None:
        """Start the episodes of `state.copies`, and give their first state its command."""
        env_ids = state.copies
        for command, streams in self._commands:
            streams.seed(env_ids, seeds)
            command.reset(state, streams)
        self.give_command(state)
        self._totals[:, env_ids] = 0.0
        for term, function in (self._rewards | self._endings).values():
            if isinstance(function, PerEnv):
                for env_id in env_ids:
                    function.instances[env_id].reset(np.array([env_id]))
            else:
                term.reset(env_ids)

    def give_command(self, state: RobotState) -> None:
        values = []
        for command in self.commands:
            values.append(value := np.asarray(command(state), float))
            if value.shape != (expected := (len(state.copies), len(command.channels))):
                raise UserError(
                    f"{self._key}.commands: {type(command).__name__} must give a row for each of "
                    f"state.copies and a column for each channel, {expected}, and gave {value.shape}."
                )
        if values:
            state.set_command(np.concatenate(values, axis=1), self._command_names)

    def resample(self, state: RobotState) -> None:
        """Change `state.command` for the next step where that is due, once this step is scored."""
        changed = [command.resample(state, streams) for command, streams in self._commands]
        if any(changed):
            self.give_command(state)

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
        totals = dict(zip(self._names, self._totals[:, state.copies[row]].tolist(), strict=True))
        totals["seconds"] = float(state.time[row])
        if self.goal:
            totals["goal_distance"] = float(np.linalg.norm(state.commanded(*GOAL_ERROR)[row]))
        return totals

    def failed(self) -> np.ndarray:
        """Which envs have met a termination, other than one that is rewarded."""
        endings = self._totals[len(self._totals) - len(self._endings) :]
        return endings[[term.weight <= 0 for term, _ in self._endings.values()]].sum(axis=0) > 0

    def state_dict(self) -> dict[str, Any]:
        return pack({"totals": self._totals, "commands": self._commands})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._totals = unpack(state["totals"])
        for (command, streams), saved in zip(self._commands, state["commands"], strict=True):
            command.load_state_dict(saved[0])
            streams.load_state_dict(saved[1])

    def _evaluate(self, terms: dict[str, tuple[Term, Callable[..., Any]]], state: RobotState) -> np.ndarray:
        values = np.empty((len(terms), self._num_envs))
        for row, (name, (_, function)) in enumerate(terms.items()):
            value = np.asarray(function(state))
            if value.size != self._num_envs:
                raise UserError(
                    f"{self._key}: the term '{name}' must give one number for each of the {self._num_envs} "
                    f"envs, and gave the shape {value.shape}."
                )
            values[row] = value.ravel()
        return values

    def _build(self, nodes: Any, kind: type, key: str) -> dict[str, tuple[Term, Callable[..., Any]]]:
        """Each term, and the function that gives its values for the batch."""
        built = {}
        for name, term in build_parts(nodes, kind, key).items():
            if term.needs and term.needs not in self._command_names:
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
                built[name], instances = (term, term), [term]
            else:
                function = PerEnv(term, nodes[name], self._num_envs, "__call__", f"{key}.{name}")
                built[name], instances = (term, function), function.instances
            for instance in instances:
                if isinstance(instance, GoalMissed) and self.goal:
                    instance.radius = self.goal.radius
        return built


def _build_commands(
    own: Command | None, nodes: Nodes, robot: Robot, num_envs: int, key: str
) -> list[tuple[Command, Streams]]:
    built = [(own, Streams("env.task", num_envs))] if own else []
    makers: Nodes = {
        name: partial(node, robot, num_envs, f"{key}.commands.{name}") for name, node in nodes.items() if node
    }
    for name, command in build_parts(makers, Command, f"{key}.commands").items():
        built.append((command, Streams(f"env.task.commands.{name}", num_envs)))
    return built


class Walk(Task):
    """Locomotion. It logs `distance`, the metres gained along the world's x axis.

    gait_frequency: Of the clock that gait terms and the `clock` sensor follow, in Hz. Null suits the legs.
    gait_phases: Each foot's lead on the clock, in cycles: a list in the order of `env.robot.feet`, or a
        mapping from feet. It swings when the two add up to a whole cycle. Null has neighbours alternate.
    gait_duty: The share of a cycle for which each foot is down. Null is 0.5, or 1 for a robot on wheels.
    gait_at_rest: Whether it steps on the spot under a command of zero. False asks it to stand.
    """

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        own_command: Command | None = None,
        /,
        *,
        gait_frequency: Positive | None = None,
        gait_phases: list[Fraction] | dict[str, Fraction] | None = None,
        gait_duty: Annotated[float, Field(gt=0, le=1)] | None = None,
        gait_at_rest: bool = False,
        **settings: Any,
    ) -> None:
        if robot.fixed_base:
            raise UserError(
                "env.task: a robot with a fixed base cannot walk. "
                "Set env.robot.fixed_base=false, or choose env/task=reach."
            )
        if on_wheels := gait_duty is None and robot.has_wheels:
            gait_duty = 1.0
        legs = replace(
            robot.legs,
            frequency=gait_frequency or robot.legs.frequency,
            offsets=_gait_phases(robot, gait_phases, f"{key}.gait_phases"),
            duty=gait_duty or robot.legs.duty,
            steps_at_rest=gait_at_rest,
        )
        super().__init__(robot.with_legs(legs), num_envs, key, own_command, **settings)
        if on_wheels and any(type(term).__module__ == gait.__name__ for term in self.terms):
            guess = Guess(1.0, "it has wheels, which are to stay on the ground")
            self.robot = self.robot.with_guesses({f"{key}.gait_duty": guess})

    def totals(self, state: RobotState, row: int) -> dict[str, float]:
        return super().totals(state, row) | {"distance": float(state.position[row, 0])}


def _gait_phases(robot: Robot, given: list[float] | dict[str, float] | None, key: str) -> np.ndarray:
    feet, phases = list(robot.feet), robot.legs.offsets.copy()
    if isinstance(given, dict):
        for pattern, phase in given.items():
            phases[[feet.index(name) for name in select([pattern], feet, key, "foot link")]] = phase
    elif given is not None:
        if len(given) != len(feet):
            raise UserError(f"{key}={given}: give one number for each of {', '.join(feet)}.")
        phases[:] = given
    return phases


class FollowVelocity(Walk):
    """Locomotion at a commanded velocity in the base's frame, drawn uniformly.

    forward: The command's range in m/s.
    sideways: The command's range in m/s, positive to the left.
    yaw_rate: The command's range in rad/s.
    every: Seconds between commands.
    standing: The share of commands that are zero.
    leg_length: The ranges are for legs of this length in metres, and are scaled to the robot's at the same
        Froude number. Null takes them as they are.
    """

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        *,
        forward: Range = (-0.3, 0.8),
        sideways: Range = (-0.2, 0.2),
        yaw_rate: Range = (-0.6, 0.6),
        every: Positive = 5.0,
        standing: Fraction = 0.0,
        leg_length: Positive | None = None,
        **settings: Any,
    ) -> None:
        # Speeds grow with the root of a leg's length, and rates of turning shrink with it.
        scale = round(math.sqrt(robot.legs.length / leg_length), 2) if leg_length else 1.0
        ranges = {
            name: (low * factor, high * factor)
            for name, (low, high), factor in zip(
                VELOCITY, (forward, sideways, yaw_rate), (scale, scale, 1 / scale), strict=True
            )
        }
        command = UniformCommand(robot, num_envs, key, ranges=ranges, every=every, standing=standing)
        super().__init__(robot, num_envs, key, command, **settings)


class GoalTask(Task):
    """Bring something to a goal with one link. It logs `goal_distance` and success at the episode's end.

    The command begins with the goal, then the way from that thing to the goal, both in the base's frame.

    link: The link that does it. Null takes the tool at the end of the arm.
    point: Which point of it, in its frame. Null takes the origin, or the far end if the origin cannot move.
    radius: How near the goal counts as a success, in metres.
    """

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        make_command: Callable[..., GoalCommand],
        /,
        *,
        link: str | None = None,
        point: Vector | None = None,
        radius: Positive = 0.05,
        **settings: Any,
    ) -> None:
        command = make_command(robot, num_envs, key, link=link, point=point, radius=radius)
        super().__init__(robot, num_envs, key, command, **settings)


class Reach(GoalTask):
    """Bring the link to where it would be in a random pose within the robot's `travel`."""

    def __init__(self, robot: Robot, num_envs: int, key: str, /, **settings: Any) -> None:
        super().__init__(robot, num_envs, key, ReachCommand, **settings)


class Push(GoalTask):
    """Push an object to a goal at its own height. The command ends with the way from the link to the object.

    object: Which of `env.objects`. Null takes the first that is not fixed.
    distance: The range of the goal's distance from the object's start, in metres, in any direction. Null is
        10% to 20% of the arm's reach.
    radius: How near the goal counts as a success, in metres. Null is 5% of the arm's reach.
    """

    def __init__(
        self,
        robot: Robot,
        num_envs: int,
        key: str,
        *,
        object: str | None = None,
        distance: NonNegativeRange | None = None,
        radius: Positive | None = None,
        **settings: Any,
    ) -> None:
        reach = robot.hand.reach if robot.hand else robot.size
        command = partial(PushCommand, object=object, distance=distance or (0.1 * reach, 0.2 * reach))
        super().__init__(robot, num_envs, key, command, radius=radius or 0.05 * reach, **settings)


def by_base(
    robot: Robot, num_envs: int, key: str, *, fixed: Callable[..., Task], floating: Callable[..., Task]
) -> Task:
    """Choose a task by the kind of robot.

    fixed: The task for a robot with a fixed base.
    floating: The task for any other.
    """
    if robot.fixed_base:
        return fixed(robot, num_envs, f"{key}.fixed")
    return floating(robot, num_envs, f"{key}.floating")
