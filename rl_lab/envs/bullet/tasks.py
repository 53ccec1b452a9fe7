"""What a robot is asked to do: a command, rewards and endings."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.settings import Positive
from rl_lab.envs.bullet.names import select
from rl_lab.envs.bullet.nodes import Nodes
from rl_lab.envs.bullet.ranges import Range
from rl_lab.envs.bullet.robot import Robot
from rl_lab.envs.bullet.state import RobotState
from rl_lab.envs.bullet.terms import Ending, Reward
from rl_lab.envs.bullet.world import pybullet


class Task:
    """A sum of named terms.

    rewards: Reward terms by name, each logged as `reward/NAME`. Null removes one.
    endings: Endings by name, each logged as `ending/NAME`. Null removes one.
    """

    command_channels: Sequence[Channel] = ()
    command_limit = 0.0

    def __init__(
        self,
        robot: Robot,
        *,
        rewards: Nodes,
        endings: Nodes | None = None,
    ) -> None:
        self.robot = robot
        self._rewards = self._build(rewards, Reward, "env.task.rewards")
        self._endings = self._build(endings or {}, Ending, "env.task.endings")
        if shared := self._rewards.keys() & self._endings.keys():
            raise UserError(f"env.task: '{min(shared)}' names both a reward and an ending. Rename one.")

    def reset(self, rng: np.random.Generator) -> None:
        """Start an episode. This comes before the robot's own reset, so it may move the robot."""
        paid = [*self._rewards, *(name for name, ending in self._endings.items() if ending.weight)]
        names = [f"reward/{name}" for name in paid] + [f"ending/{name}" for name in self._endings]
        self._totals = dict.fromkeys(names, 0.0)

    def command(self, state: RobotState) -> np.ndarray:
        """The values of `command_channels`."""
        return np.empty(0)

    def advance(self, state: RobotState) -> None:
        """Change `state.command` for the next step, once this one is scored."""

    def score(self, state: RobotState, period: float) -> tuple[float, bool]:
        """The reward for the step that led to `state`, and whether the episode ends there."""
        earned = {name: term.weight * period * float(term(state)) for name, term in self._rewards.items()}
        ended = [name for name, ending in self._endings.items() if ending(state)]
        for name in ended:
            self._totals[f"ending/{name}"] = 1.0
            if weight := self._endings[name].weight:
                earned[name] = weight
        for name, amount in earned.items():
            self._totals[f"reward/{name}"] += amount
        return math.fsum(earned.values()), bool(ended)

    def totals(self, state: RobotState) -> dict[str, float]:
        """The episode's figures so far."""
        return self._totals | {"seconds": state.time}

    def _build(self, nodes: Nodes, kind: Any, key: str) -> dict[str, Any]:
        terms = {name: node() for name, node in nodes.items() if node is not None}
        for name, term in terms.items():
            if not isinstance(term, kind):
                raise UserError(
                    f"{key}.{name}: its _target_ must be a subclass of {kind.__module__}.{kind.__name__}."
                )
            if term.needs and term.needs not in [channel.name for channel in self.command_channels]:
                raise UserError(
                    f"{key}.{name}: it needs a task whose command has '{term.needs}'. "
                    "Choose another env/task, or remove the term."
                )
        return terms


class Walk(Task):
    """Locomotion with no command. It logs `distance`, the metres gained along the world's x axis."""

    def __init__(self, robot: Robot, /, **settings: Any) -> None:
        if robot.fixed_base:
            raise UserError(
                "env.task: a robot with a fixed base cannot walk. "
                "Set env.robot.fixed_base=false, or choose env/task=reach."
            )
        super().__init__(robot, **settings)

    def totals(self, state: RobotState) -> dict[str, float]:
        return super().totals(state) | {"distance": float(state.position[0])}


class FollowVelocity(Walk):
    """Locomotion at a commanded velocity in the base's frame, drawn uniformly.

    forward: The command's range in m/s.
    sideways: The command's range in m/s, positive to the left.
    yaw_rate: The command's range in rad/s.
    every: Seconds between commands.
    """

    command_channels = (Channel("forward", "m/s"), Channel("sideways", "m/s"), Channel("yaw_rate", "rad/s"))
    command_limit = 100.0

    def __init__(
        self,
        robot: Robot,
        *,
        forward: Range = (-0.3, 0.8),
        sideways: Range = (-0.2, 0.2),
        yaw_rate: Range = (-0.6, 0.6),
        every: Positive = 5.0,
        **settings: Any,
    ) -> None:
        super().__init__(robot, **settings)
        self._low, self._high = np.transpose([forward, sideways, yaw_rate])
        self._every = every

    def reset(self, rng: np.random.Generator) -> None:
        super().reset(rng)
        self._rng = rng
        self._draw(0.0)

    def command(self, state: RobotState) -> np.ndarray:
        return self._command

    def advance(self, state: RobotState) -> None:
        if state.time >= self._next_draw:
            self._draw(state.time)
            state.command = self._command

    def _draw(self, time: float) -> None:
        self._command: np.ndarray = self._rng.uniform(self._low, self._high, 3)
        self._next_draw = time + self._every - 1e-9


class Reach(Task):
    """Bring a link to a goal. It logs `goal_distance`, the metres left at the episode's end.

    A goal is where the link would be in a random pose within the robot's `travel`, so it can be reached.
    The command is the goal, then the way from the link to the goal, both in the base's frame.

    link: The link whose origin must reach the goal. Null takes the last one in PyBullet's order, which
        is the tip of an arm.
    """

    command_channels = tuple(Channel(f"{part}.{axis}", "m") for part in ("goal", "error") for axis in "xyz")
    command_limit = 1000.0
    ATTEMPTS = 20

    def __init__(self, robot: Robot, *, link: str | None = None, **settings: Any) -> None:
        super().__init__(robot, **settings)
        links = list(robot.links)
        self._link = links[-1] if link is None else select([link], links, "env.task.link", "link")[0]
        ball = robot.client.createVisualShape(
            pybullet.GEOM_SPHERE, radius=0.03 * robot.size, rgbaColor=(0.9, 0.2, 0.2, 1)
        )
        self._marker = robot.client.createMultiBody(baseVisualShapeIndex=ball)
        rng = np.random.default_rng(0)
        if np.ptp([self._somewhere(rng) for _ in range(3)], axis=0).max() < 1e-6:
            raise UserError(
                f"env.task.link={self._link}: no actuated joint moves this link's origin. Name another of "
                f"{', '.join(links)}, or add a link on a fixed joint at the tip."
            )

    def reset(self, rng: np.random.Generator) -> None:
        super().reset(rng)
        for _ in range(self.ATTEMPTS):
            self._goal = self._somewhere(rng)
            if self._goal[2] > 0:
                break
        self.robot.client.resetBasePositionAndOrientation(self._marker, self._goal.tolist(), (0, 0, 0, 1))

    def command(self, state: RobotState) -> np.ndarray:
        goal = state.to_base(self._goal)
        return np.concatenate((goal, goal - state.link_position(self._link)))

    def totals(self, state: RobotState) -> dict[str, float]:
        return super().totals(state) | {"goal_distance": math.hypot(*state.command[3:])}

    def _somewhere(self, rng: np.random.Generator) -> np.ndarray:
        robot = self.robot
        low = np.maximum(robot.rest - robot.travel, robot.lower)
        robot.place(rng.uniform(low, np.minimum(robot.rest + robot.travel, robot.upper)))
        return robot.link_position(robot.links[self._link])


def by_base(robot: Robot, *, fixed: Callable[..., Task], floating: Callable[..., Task]) -> Task:
    """Choose a task by the kind of robot.

    fixed: The task for a robot with a fixed base.
    floating: The task for any other.
    """
    return (fixed if robot.fixed_base else floating)(robot)
