"""The envs that join a robot, its sensors and its task: a vector env, and a single env for Gymnasium."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.utils import EzPickle

from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.core.mirror import Mirror
from rl_lab.core.state import Stateful
from rl_lab.envs.extras import RobotExtras, SimulatedRobot
from rl_lab.envs.vector import DIVERGED, LEVELS, SWING_HEIGHTS, SingleEnv, Step, VectorEnv
from rl_lab.physics.bullet import BulletEngine
from rl_lab.physics.engine import Engine, Physics, Scene, clip
from rl_lab.robots.arm import HandSettings, describe_hand, with_hand
from rl_lab.robots.camera import Camera, Renderer
from rl_lab.robots.model.settings import Nodes, build_parts
from rl_lab.robots.randomisers import Randomiser
from rl_lab.robots.robot import Robot
from rl_lab.robots.scene.objects import Object, ObjectSampler
from rl_lab.robots.scene.terrain import Terrain, TerrainSampler
from rl_lab.robots.sensors.observer import Observer
from rl_lab.robots.sensors.suite import Layout
from rl_lab.robots.sides import sides_of
from rl_lab.robots.sim.actions import Action
from rl_lab.robots.sim.increments import action_map
from rl_lab.robots.sim.simulation import Simulation
from rl_lab.robots.sim.streams import Streams
from rl_lab.robots.state import RobotInfo, RobotState
from rl_lab.robots.tasks import Task, Walk, hindsight
from rl_lab.robots.tasks.curriculum import Curriculum, Stages
from rl_lab.robots.tasks.lift import Lift
from rl_lab.robots.tasks.metrics import LocomotionMeter

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 20}


class RobotVectorEnv(VectorEnv, RobotExtras, SimulatedRobot):
    """A robot with its sensors and its task. A seed and actions determine an episode exactly.

    urdf: The path of the robot's URDF.
    mjcf: That of its MJCF, or of a whole scene's, for `env=mjcf`.
    robot: Its body and motors.
    hand: An arm's hand and gripper. Null looks for none, unless actions move it.
    task: Its commands, rewards and terminations.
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

    eval_batch = 10

    def __init__(
        self,
        render_mode: str | None = None,
        num_envs: int = 1,
        *,
        urdf: Path | None = None,
        mjcf: Path | None = None,
        robot: Callable[..., Robot] = Robot,
        hand: HandSettings | None = None,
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
        self.render_mode, self.num_envs, self.camera = render_mode, num_envs, camera
        self.dt = physics.time_step * action.repeat
        self.metadata = METADATA | {"render_fps": 1 / self.dt}

        if urdf and mjcf:
            raise UserError(f"env.urdf={urdf}: env.mjcf is set too. Give one file.")
        bare = robot(physics, urdf or mjcf)
        levels = curriculum.terrain.levels if curriculum and curriculum.terrain else 1
        self.terrain = TerrainSampler(terrain, bare, num_envs, levels) if terrain and terrain.kinds else None
        chosen = {name: each for name, each in (objects or {}).items() if each}
        if chosen and self.terrain:
            raise UserError(f"env.objects.{min(chosen)}: objects need level ground. Set env/terrain=flat.")
        handles = bare.fixed_base and any(not each.fixed for each in chosen.values())
        if action.mode == "cartesian" or (hand and (handles or hand != HandSettings())):
            bare = with_hand(bare, hand or HandSettings())
        placer = ObjectSampler(chosen, bare, bool(hand and hand.over_table)) if chosen else None
        scene = Scene(self.terrain.ground if self.terrain else None, placer.props if placer else {})
        self.task = task(bare.with_scene(scene), num_envs, "env.task")
        self.robot = self.task.robot

        named = build_parts(randomisers, Randomiser, "env.randomisers")
        samplers = {f"env.randomisers.{name}": randomiser for name, randomiser in named.items()}
        # The terrain comes last, since it fits the ground to the start that the others drew.
        samplers |= {"env.objects": placer, "env.terrain": self.terrain}
        self._randomisers = [(each, Streams(key, num_envs)) for key, each in samplers.items() if each]
        self._stages = Stages(curriculum, self.task, named, self.terrain, num_envs) if curriculum else None
        self.has_curriculum = bool(curriculum)

        self._action_map = action_map(self.robot, action, self.dt, num_envs)
        self.action_space, self.action_channels = self._action_map.space, self._action_map.channels
        command_limit = max((command.limit for command in self.task.commands), default=0.0)
        positions = action.motor_mode == "position"
        scale = action.scale if action.mode == "position" else None
        info = RobotInfo(
            self.robot, self.action_channels, self.task.command_channels, command_limit, positions, scale
        )
        self._observer = Observer(sensors or {}, privileged or {}, info, observation, self.dt, num_envs)
        self.observation_space, self.observation_channels = self._observer.space, self._observer.channels
        if self.task.goal:  # As Gymnasium's goal envs have them.
            self.compute_reward = functools.partial(hindsight.compute_reward, self.task, self.dt)
            self.compute_terminated = functools.partial(hindsight.compute_terminated, self.task)
        self.reward_weights = self.task.weights
        self.deployment = {
            "control_period": self.dt,
            "observation": observation,
            "sensors": self._observer.suites[0].describe(),
            "last_action": "the previous action, clipped to [-1, 1], before the filter; zero at the start",
            "action": self._action_map.describe(),
            "base_frame": self.robot.describe_frame(),
        }
        if self.robot.hand:
            self.deployment["hand"] = describe_hand(self.robot)
        if isinstance(self.task, Lift):
            self.deployment["command"] = self.task.command.definition
        if actuators := self.robot.describe_actuators():
            self.deployment["actuators"] = actuators
        if ranges := {name: list(ends) for each in self.task.commands for name, ends in each.ranges.items()}:
            self.deployment["commands"] = ranges
        self.robot.report()

        tracked = [
            link for part in self.task.commands + self._observer.sensors for link in part.tracked_links
        ]
        self._action, self._tracked, self._make_engine = action, tracked, engine
        self._simulate(self.robot, action.repeat)
        self._simplified = curriculum.simplified if curriculum else None
        """Until training takes it up."""
        if self._simplified:
            self._simplified.announce(self.robot, self.dt)
        self.exact_state = self._is_all_packaged() and self.engine.state_dict() is not None
        self._resets: dict[int, tuple[RobotState, int]] = {}
        """The state and its row, for each env that was reset since the last step."""
        self._diverged = np.zeros(num_envs, bool)
        self._started = False
        self._meter: LocomotionMeter | None = None
        self._renderer = (
            Renderer(camera, self.robot, self.engine, window=True) if render_mode == "human" else None
        )

    def measure_locomotion(self) -> None:
        """Add tracking errors, falls and foot clearance to `info` from now on. Evaluation asks for it."""
        if isinstance(self.task, Walk):
            self._meter = LocomotionMeter(self.num_envs, len(self.robot.feet), self.task.velocity is not None)

    def robot_state(self) -> RobotState:
        """Every env's, after the last step."""
        return self._state

    def set_stages(self, indices: np.ndarray, stages: Sequence[Sequence[int]]) -> None:
        if (simplified := self._simplified) and not self.render_mode:  # A picture needs the whole robot.
            robot = simplified.applied_to(self.robot, self.dt)
            self.engine.close()
            self._simulate(robot, simplified.repeat(self.robot, self.dt))
            self._simplified = None
        if self._stages:
            self._stages.begin(indices, stages)

    def reset(self, indices: np.ndarray, seeds: Sequence[int]) -> Any:
        for randomiser, streams in self._randomisers:
            streams.seed(indices, seeds)
            randomiser.reset(self.simulation, indices, streams)
        self._diverged[indices], self._started = False, True
        if self._meter:
            self._meter.reset(indices)
        state = self.simulation.reset(indices)
        self._action_map.reset(indices, state.motor_angles + state.encoder_bias)
        state.motor_targets = self._action_map.held[indices]
        self.task.reset(state, seeds)
        self._resets |= {env_id: (state, row) for row, env_id in enumerate(indices.tolist())}
        return self._observer.reset(state, seeds, self.simulation.parameters.sensor_delay[indices])

    def step(self, actions: Any) -> Step:
        if not self._started:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        actions = self._checked(actions)
        for randomiser, streams in self._randomisers:
            randomiser.step(self.simulation, streams)
        state = self.simulation.step(actions, self._action_map.targets(actions))
        state.motor_targets, diverged = self._action_map.held.copy(), state.diverged
        self.task.give_command(state)
        rewards, terminated = self.task.score(state, void=diverged)
        if self._meter:
            self._meter.add(state, self.task.failed() | diverged)
        if self._stages:
            self._stages.add(state)
        self.task.resample(state)
        self._diverged |= diverged
        self._state, self._resets = state, {}
        observations = self._observer.observe(state)
        if self.render_mode == "human":
            self.render()
        # Divergence truncates. As a termination, a policy could learn it as a way to escape its costs.
        return observations, rewards, terminated, diverged.copy()

    def info(self, index: int) -> dict[str, Any]:
        totals = self.task.totals(*self._resets.get(index) or (self._state, index))
        totals = totals | {DIVERGED: float(self._diverged[index])}
        info: dict[str, Any] = {"totals": totals}
        if self.task.goal:
            info["is_success"] = totals["goal_distance"] < self.task.goal.radius
        if isinstance(self.task, Lift):
            info["is_success"] = self.task.succeeded(totals)
        if self._stages and self._stages.followed:
            totals |= self._stages.totals(index)
            info[LEVELS] = self._stages.next_levels(index)
        if meter := self._meter:
            totals |= meter.totals(index)
            info[SWING_HEIGHTS] = tuple(meter.swing_heights[index])
        return info

    def hindsight_obstacle(self) -> str | None:
        """Why its steps cannot be read under another goal, and what to do about it."""
        return hindsight.hindsight_obstacle(self.task, self._observer.suites)

    def mirrors(self) -> tuple[Any, Mirror]:
        sides = sides_of(self.robot, self._action.mode)
        return self._observer.mirrors(sides), sides.actions

    def render(self) -> Any:
        """Draw the first env."""
        if self.render_mode is None:
            return None
        self._renderer = self._renderer or Renderer(self.camera, self.robot, self.engine, window=False)
        goals = [self.task.goal.goals[0]] if self.task.goal else []
        if self.render_mode == "rgb_array":
            return self._renderer.photograph(goals)
        self._renderer.update_window(goals, self.dt)
        return None

    def close(self) -> None:
        self.engine.close()
        if self._renderer:
            self._renderer.close()

    def state_dict(self) -> dict[str, Any]:
        if not self.exact_state:
            raise UserError(
                "This env has no exact snapshot, which needs env/engine=mujoco and no class of your own. "
                "Keep the episode's seed and actions instead: reset(seed=...) and the same steps repeat it."
            )
        parts = [part.state_dict() for part in self._stateful_parts()]
        return {"engine": self.engine.state_dict(), "parts": parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.engine.load_state_dict(state["engine"])
        for part, saved in zip(self._stateful_parts(), state["parts"], strict=True):
            part.load_state_dict(saved)
        self._started = True

    def _simulate(self, robot: Robot, repeat: int) -> None:
        action, threads = replace(self._action, repeat=repeat), torch.get_num_threads()
        self.simulation = Simulation(
            robot, self._make_engine, action, self._tracked, self.num_envs, threads, len(self.action_channels)
        )
        self.engine = self.simulation.engine

    def _stateful_parts(self) -> list[Stateful | Task | Streams | Stages]:
        """A checkpoint holds their states in this order."""
        parts: list[Stateful | Task | Streams | Stages]
        parts = [self.simulation, self.simulation.driver, self.task, self._action_map]
        parts += [part for pair in self._randomisers for part in pair]
        parts += [signal for suite in self._observer.suites for signal in suite.signals]
        parts += [term for term in self.task.terms if isinstance(term, Stateful)]
        if self._stages:
            parts.append(self._stages)
        return parts

    def _is_all_packaged(self) -> bool:
        """A user's part may keep state that only a replay of the episode brings back."""
        parts = [*self._stateful_parts(), *self.task.commands, *self.task.terms, *self._observer.sensors]
        return all(type(part).__module__.startswith("rl_lab.") for part in parts)

    def _checked(self, actions: Any) -> np.ndarray:
        values = np.asarray(actions, dtype=float)
        if values.shape != (self.num_envs, len(self.action_channels)):
            raise ValueError(f"An action has the shape {values.shape[1:]}, not {self.action_space.shape}.")
        if not np.isfinite(values).all():
            bad = values[np.isfinite(values).all(axis=1).argmin()]
            raise NonFiniteError(f"The action {bad} is not finite. Try a lower learning rate.")
        return clip(values, 1.0)


class RobotEnv(SingleEnv, EzPickle):
    """One robot as a Gymnasium env. It takes the keys of `RobotVectorEnv`."""

    metadata = METADATA

    @functools.wraps(RobotVectorEnv.__init__, assigned=("__annotations__",))  # type: ignore[misc]
    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        EzPickle.__init__(self, render_mode, **settings)  # Built afresh, so that no two share an engine.
        super().__init__(RobotVectorEnv(render_mode, **settings))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return super().reset(seed=int(self.np_random.integers(2**63)) if seed is None else seed)
