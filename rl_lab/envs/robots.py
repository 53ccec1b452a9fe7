"""The envs that join a robot, its sensors and its task: a vector env, and one copy of it for Gymnasium."""

import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Dict
from gymnasium.utils import EzPickle

from rl_lab.core.channels import PRIVILEGED
from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.core.state import Stateful
from rl_lab.envs.vector import LEVELS, SWING_HEIGHTS, SingleEnv, Step, VectorEnv
from rl_lab.physics.bullet import BulletEngine, Viewer
from rl_lab.physics.engine import Engine, Physics, Scene, clip
from rl_lab.robots.camera import Camera
from rl_lab.robots.model.settings import Nodes, build_parts
from rl_lab.robots.randomisers import Randomiser
from rl_lab.robots.robot import Robot
from rl_lab.robots.scene.objects import Object, Objects
from rl_lab.robots.scene.terrain import Terrain, TerrainSampler
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sensors.suite import Layout, SensorSuite
from rl_lab.robots.sim.actions import Action, ActionMap
from rl_lab.robots.sim.simulation import Simulation
from rl_lab.robots.sim.streams import Streams
from rl_lab.robots.state import RobotInfo, RobotState
from rl_lab.robots.tasks import FollowVelocity, GoalTask, Task, Walk
from rl_lab.robots.tasks.curriculum import Curriculum, Stages
from rl_lab.robots.tasks.hindsight import hindsight_obstacle
from rl_lab.robots.tasks.metrics import LocomotionMeter

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 20}


class RobotVectorEnv(VectorEnv):
    """Copies of a robot, each in a world of its own. It takes the settings of `RobotEnv`."""

    eval_batch = 10

    def __init__(
        self,
        render_mode: str | None = None,
        num_envs: int = 1,
        *,
        urdf: Path | None = None,
        robot: Callable[..., Robot] = Robot,
        task: Callable[..., Task],
        sensors: Nodes | None = None,
        privileged: Nodes | None = None,
        observation: Layout = "dict",
        action: Action = Action(),  # noqa: B008
        randomisers: Nodes | None = None,
        terrain: Terrain | None = None,
        objects: dict[str, Object | None] | None = None,
        curriculum: Curriculum | None = None,
        engine: Callable[..., Engine] = BulletEngine,
        physics: Physics = Physics(),  # noqa: B008
        camera: Camera = Camera(),  # noqa: B008
    ) -> None:
        if render_mode not in (None, *METADATA["render_modes"]):
            raise UserError(f"render_mode={render_mode}: choose rgb_array or human.")
        self.render_mode, self.num_envs, self._camera = render_mode, num_envs, camera
        self.dt = physics.time_step * action.repeat
        self.metadata = METADATA | {"render_fps": 1 / self.dt}

        self.robot = robot(physics, urdf)
        self.sites = None
        if terrain and terrain.kinds:
            levels = curriculum.terrain.levels if curriculum and curriculum.terrain else 1
            self.sites = TerrainSampler(terrain, self.robot, num_envs, levels)
        chosen = {name: each for name, each in (objects or {}).items() if each}
        if chosen and self.sites:
            raise UserError(f"env.objects.{min(chosen)}: objects need level ground. Set env/terrain=flat.")
        props = Objects(chosen, self.robot) if chosen else None
        self.robot.scene = Scene(self.sites.ground if self.sites else None, props.props if props else {})
        self.task = task(self.robot, num_envs, "env.task")
        self._action_map = ActionMap(self.robot, action, self.dt, num_envs)
        self.action_space, self.action_channels = self._action_map.space, self._action_map.channels
        named = build_parts(randomisers, Randomiser, "env.randomisers")
        self._randomisers = [(named[name], Streams(f"env.randomisers.{name}", num_envs)) for name in named]
        # After the others, since a site suits the start that they drew.
        parts = {"env.objects": props, "env.terrain": self.sites}
        self._randomisers += [(part, Streams(key, num_envs)) for key, part in parts.items() if part]
        self._stages = Stages(curriculum, self.task, named, self.sites, num_envs) if curriculum else None
        self.has_curriculum = bool(curriculum)
        self._attach_sensors(sensors or {}, privileged or {}, observation)
        if isinstance(goal_task := self.task, GoalTask):  # As Gymnasium's goal envs have them.
            self.compute_reward = lambda achieved, desired, _: goal_task.compute_reward(
                achieved, desired, self.dt
            )
            self.compute_terminated = lambda achieved, desired, _: goal_task.compute_terminated(
                achieved, desired
            )
        self.deployment = {
            "control_period": self.dt,
            "observation": observation,
            "sensors": self._sensors.describe(),
            "last_action": "the previous action, clipped to [-1, 1], before the filter; zero at the start",
            "action": self._action_map.describe(),
            "base_frame": self.robot.describe_frame(),
        }
        self.robot.report()

        threads = torch.get_num_threads()
        self.simulation = Simulation(self.robot, engine, action.mode, action.repeat, num_envs, threads)
        self.engine = self.simulation.engine
        self.exact_state = self._is_all_packaged() and self.engine.state_dict() is not None
        self._resets: dict[int, tuple[RobotState, int]] = {}
        """The state and its row, for each copy that was reset since the last step."""
        self._diverged = np.zeros(num_envs, bool)
        self._meter: LocomotionMeter | None = None
        self._viewer: Viewer | None = None
        self._frame_due = 0.0
        if render_mode == "human":
            self._viewer = self._open_viewer()

    def measure_locomotion(self) -> None:
        """Add tracking errors, falls and foot clearance to `info` from now on. Evaluation asks for it."""
        if isinstance(self.task, Walk):
            commanded = isinstance(self.task, FollowVelocity)
            self._meter = LocomotionMeter(self.num_envs, len(self.robot.feet), commanded)

    def robot_state(self) -> RobotState:
        """Every copy's, after the last step."""
        return self._state

    def set_stages(self, indices: np.ndarray, stages: Sequence[Sequence[int]]) -> None:
        if self._stages:
            self._stages.begin(indices, stages)

    def reset(self, indices: np.ndarray, seeds: Sequence[int]) -> Any:
        for randomiser, streams in self._randomisers:
            streams.seed(indices, seeds)
            randomiser.reset(self.simulation, indices, streams)
        self.task.reset(indices, seeds)
        self._action_map.reset(indices)
        self._diverged[indices] = False
        if self._meter:
            self._meter.reset(indices)
        state = self.simulation.reset(indices)
        self.task.begin(state)
        state.set_command(self.task.command(state))
        self._resets |= {copy: (state, row) for row, copy in enumerate(indices.tolist())}
        seen = self._sensors.reset(state, seeds, self.simulation.extra_latency[indices])
        return self._with_privileged(seen, self._privileged.reset(state, seeds)) if self._privileged else seen

    def step(self, actions: Any) -> Step:
        actions = self._checked(actions)
        for randomiser, streams in self._randomisers:
            randomiser.step(self.simulation, streams)
        state = self.simulation.step(actions, self._action_map.targets(actions))
        diverged = state.diverged
        state.set_command(self.task.command(state))
        rewards, terminated = self.task.score(state, void=diverged)
        if self._meter:
            self._meter.add(state, self.task.failed() | diverged)
        if self._stages:
            self._stages.add(state)
        self.task.advance(state)
        self._diverged |= diverged
        self._state, self._resets = state, {}
        seen = self._sensors.observe(state)
        if self._privileged:
            seen = self._with_privileged(seen, self._privileged.observe(state))
        if self.render_mode == "human":
            self.render()
        # A truncation, since a policy could learn to escape its costs by a termination.
        return seen, rewards, terminated, diverged.copy()

    def info(self, index: int) -> dict[str, Any]:
        totals = self.task.totals(*self._resets.get(index) or (self._state, index))
        totals = totals | {"ending/diverged": float(self._diverged[index])}
        info: dict[str, Any] = {"totals": totals}
        if isinstance(self.task, GoalTask):
            info["is_success"] = totals["goal_distance"] < self.task.radius
        if self._stages and self._stages.followed:
            totals |= self._stages.totals(index)
            info[LEVELS] = self._stages.next_levels(index)
        if meter := self._meter:
            totals |= meter.totals(index)
            info[SWING_HEIGHTS] = tuple(meter.swing_heights[index])
        return info

    def hindsight_obstacle(self) -> str | None:
        """Why its steps cannot be read under another goal, and what to do about it."""
        return hindsight_obstacle(self.task, self._suites())

    def render(self) -> Any:
        """Draw the first copy."""
        if self.render_mode is None:
            return None
        self._viewer = viewer = self._viewer or self._open_viewer()
        first = np.zeros(1, int)
        base = self.engine.links([0], first)
        position, joints = base.position[0, 0], self.engine.joints(first).position[0]
        ground = self.engine.ground[0] if self.engine.ground else None
        objects = self.engine.objects(first)[:2] if self.robot.scene.objects else ()
        viewer.show(position, base.rotation[0, 0], joints, self.task.markers(0), ground, *objects)
        height = float(ground.plane(position, self.robot.size)[0]) if ground else 0.0
        view = self._camera.view(self.robot, position, height)
        if self.render_mode == "rgb_array":
            return viewer.photograph(*view, self._camera.width, self._camera.height)
        viewer.aim(*view)
        time.sleep(max(self._frame_due - time.monotonic(), 0.0))
        self._frame_due = time.monotonic() + self.dt
        return None

    def close(self) -> None:
        self.engine.close()
        if self._viewer:
            self._viewer.close()

    def state_dict(self) -> dict[str, Any]:
        parts = [part.state_dict() for part in self._stateful_parts()]
        return {"engine": self.engine.state_dict(), "parts": parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.engine.load_state_dict(state["engine"])
        for part, saved in zip(self._stateful_parts(), state["parts"], strict=True):
            part.load_state_dict(saved)

    def _stateful_parts(self) -> list[Stateful | Streams | Stages]:
        randomisers = [part for pair in self._randomisers for part in pair]
        signals = [signal for suite in self._suites() for signal in suite.signals]
        terms = [term for term in self.task.terms if isinstance(term, Stateful)]
        return [
            self.simulation,
            self.robot.motor,
            self.task,
            self._action_map,
            *randomisers,
            *signals,
            *terms,
            *filter(None, [self._stages]),
        ]

    def _is_all_packaged(self) -> bool:
        """A user's part may keep state that only a replay of the episode brings back."""
        sensors = [sensor for suite in self._suites() for sensor in suite.sensors.values()]
        parts = [*self._stateful_parts(), *self.task.terms, *sensors]
        return all(type(part).__module__.startswith("rl_lab.") for part in parts)

    def _suites(self) -> list[SensorSuite]:
        return [self._sensors, self._privileged] if self._privileged else [self._sensors]

    def _attach_sensors(self, sensors: Nodes, privileged: Nodes, layout: Layout) -> None:
        self._sensors = self._suite(sensors, layout, "env.sensors")
        self._privileged = (
            self._suite(privileged, layout, "env.privileged") if any(privileged.values()) else None
        )
        self._flat = layout == "flat"
        self.observation_space, self.observation_channels = self._sensors.space, self._sensors.channels
        if self._privileged:
            self.observation_space = Dict(self._with_privileged(self._sensors.space, self._privileged.space))
            self.observation_channels = self._with_privileged(
                self._sensors.channels, self._privileged.channels
            )

    def _suite(self, nodes: Nodes, layout: Layout, key: str) -> SensorSuite:
        task = self.task
        info = RobotInfo(self.robot, self._action_map.channels, [*task.command_channels], task.command_limit)
        built = build_parts(nodes, Sensor, key, info)
        silent = [
            name for name, s in built.items() if isinstance(s.space, Box) and not math.prod(s.space.shape)
        ]
        if silent and len(silent) == len(built):
            raise UserError(
                f"{key}: {', '.join(silent)} can report nothing for this robot and task. Add others."
            )
        builders = {name: functools.partial(node, info) for name, node in nodes.items() if node}
        heard = [(name, sensor) for name, sensor in built.items() if name not in silent]
        return SensorSuite(heard, layout, self.dt, key, self.num_envs, builders)

    def _with_privileged(self, own: Any, privileged: Any) -> dict[str, Any]:
        return {**({"observation": own} if self._flat else own), PRIVILEGED: privileged}

    def _open_viewer(self) -> Viewer:
        return Viewer(self.robot.appearance(), self.engine.scene, window=self.render_mode == "human")

    def _checked(self, actions: Any) -> np.ndarray:
        values = np.asarray(actions, dtype=float)
        if values.shape != (self.num_envs, len(self.action_channels)):
            raise ValueError(f"An action has the shape {values.shape[1:]}, not {self.action_space.shape}.")
        if not np.isfinite(values).all():
            bad = values[np.isfinite(values).all(axis=1).argmin()]
            raise NonFiniteError(f"The action {bad} is not finite. Try a lower learning rate.")
        return clip(values, 1.0)


class RobotEnv(SingleEnv, EzPickle):
    """A robot with its sensors and its task. A seed and actions determine an episode exactly.

    urdf: The path of the robot's URDF.
    robot: Its body and motors.
    task: Its command, rewards and terminations.
    sensors: What the policy sees, by name. Null removes one. A sensor with nothing to report, such as
        `command` in a task that has none, is left out.
    privileged: Sensors that only critics and dynamics models see.
    observation: `dict` keys the readings by sensor name; `flat` joins them into one float32 vector.
    action: What an action means.
    randomisers: Domain randomisation: what varies between episodes, by name. Null removes one.
    terrain: The ground. Null is flat.
    objects: Boxes, balls and URDFs around the robot, by name. Null removes one.
    curriculum: How training starts easier than these settings, which evaluation keeps.
    engine: The simulator.
    physics: Its settings.
    camera: The view when rendering.
    """

    metadata = METADATA
    vector_env = RobotVectorEnv
    """What training builds in its place. A subclass is built as it is, once for each copy."""

    @functools.wraps(RobotVectorEnv.__init__, assigned=("__annotations__",))  # type: ignore[misc]
    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        EzPickle.__init__(self, render_mode, **settings)  # Built afresh, so that no two share an engine.
        super().__init__(RobotVectorEnv(render_mode, **settings))
        self._seed: int | None = None
        self._actions: list[np.ndarray] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._seed, self._actions = int(self.np_random.integers(2**63)) if seed is None else seed, []
        return super().reset(seed=self._seed)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._seed is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        action = np.array(action, dtype=float)
        outcome = super().step(action)
        self._actions.append(action)
        return outcome

    def state_dict(self) -> dict[str, Any]:
        """The episode so far, as its seed and actions."""
        return {"seed": self._seed, "actions": np.reshape(self._actions, (-1, len(self.action_channels)))}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replay a saved episode, in this process or another."""
        self._seed, self._actions = None, []
        if state["seed"] is not None:
            self.reset(seed=int(state["seed"]))
            for action in state["actions"]:
                self.step(action)
