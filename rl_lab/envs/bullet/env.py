"""The Gymnasium environment that joins a robot, its sensors and its task."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.utils import EzPickle

from rl_lab.core.channels import PRIVILEGED
from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.envs.bullet.actions import Action, ActionMap
from rl_lab.envs.bullet.camera import Camera
from rl_lab.envs.bullet.motors import clip
from rl_lab.envs.bullet.nodes import Nodes
from rl_lab.envs.bullet.robot import Robot
from rl_lab.envs.bullet.state import RobotInfo, RobotState
from rl_lab.envs.bullet.tasks import Task
from rl_lab.envs.bullet.world import Physics, World
from rl_lab.envs.sensors import Sensor, SensorSuite
from rl_lab.envs.sensors.streams import stream
from rl_lab.envs.sensors.suite import Layout


class RobotEnv(gymnasium.Env, EzPickle):
    """A robot in a physics client of its own. A seed and the actions since determine an episode exactly.

    urdf: The path of the robot's URDF.
    robot: Its body and motors.
    task: Its command, rewards and endings.
    sensors: What the policy sees, by name. Null removes one. A sensor with nothing to report, such as
        `command` in a task that has none, is left out.
    privileged: Sensors that only critics and dynamics models see.
    observation: `dict` keys the readings by sensor name; `flat` joins them into one float32 vector.
    action: What an action means.
    randomisers: What varies between episodes, by name. Null removes one.
    physics: The simulator's settings.
    camera: The view when rendering.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        urdf: Path | None = None,
        robot: Callable[..., Robot] = Robot,
        task: Callable[..., Task],
        sensors: Nodes | None = None,
        privileged: Nodes | None = None,
        observation: Layout = "dict",
        action: Action = Action(),  # noqa: B008
        randomisers: Nodes | None = None,
        physics: Physics = Physics(),  # noqa: B008
        camera: Camera = Camera(),  # noqa: B008
    ) -> None:
        # A pickled copy is built afresh, since two envs must never share a client.
        EzPickle.__init__(self, **{k: v for k, v in locals().items() if k not in ("self", "__class__")})
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UserError(f"render_mode={render_mode}: choose rgb_array or human.")
        self.render_mode, self._camera, self._action = render_mode, camera, action
        self.dt = physics.time_step * action.repeat
        self.metadata = self.metadata | {"render_fps": 1 / self.dt}
        self._state: RobotState | None = None
        self._frame_due = 0.0

        self.world = World(physics, window=render_mode == "human")
        try:
            self.robot = robot(self.world, urdf)
            self.task = task(self.robot)
            self._action_map = ActionMap(self.robot, action, self.dt)
            self._randomisers = {name: node() for name, node in (randomisers or {}).items() if node}
            self._attach_sensors(sensors or {}, privileged or {}, observation)
        except BaseException:
            self.close()
            raise
        self.action_space = self._action_map.space
        self.action_channels = self._action_map.channels
        self.deployment = {
            "control_period": self.dt,
            "observation": observation,
            "sensors": self._sensors.describe(),
            "last_action": "the previous action, clipped to [-1, 1], before the filter; zero at the start",
            "action": self._action_map.describe(),
        }

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        self._seed = int(self.np_random.integers(2**63)) if seed is None else seed
        super().reset(seed=self._seed)
        self._actions: list[np.ndarray] = []
        for name, randomiser in self._randomisers.items():
            randomiser.reset(self.robot, stream(self._seed, f"env.randomisers.{name}"))
        self.task.reset(stream(self._seed, "env.task"))
        self.robot.reset()
        self._action_map.reset()
        state = self._snapshot(np.zeros(len(self.action_channels)), None)
        seen = self._sensors.reset(state, self._seed, self.robot.extra_latency)
        if self._privileged:
            seen = self._with_privileged(seen, self._privileged.reset(state, self._seed))
        return seen, {"totals": self.task.totals(state)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        action = self._checked(action)
        self._actions.append(action)
        robot, targets = self.robot, self._action_map.targets(action)
        for randomiser in self._randomisers.values():
            randomiser.step(robot, self._state.time)
        for _ in range(self._action.repeat):  # PyBullet forgets a torque after one physics step.
            robot.motor.drive(self._action.mode, targets)
            robot.client.stepSimulation()
            robot.read_joints()
        state = self._snapshot(action, self._state)
        reward, terminated = self.task.score(state, self.dt)
        self.task.advance(state)
        seen = self._sensors.observe(state)
        if self._privileged:
            seen = self._with_privileged(seen, self._privileged.observe(state))
        if self.render_mode == "human":
            self.render()
        return seen, reward, terminated, False, {"totals": self.task.totals(state)}

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return self._camera.photograph(self.robot)
        if self.render_mode == "human":
            self._camera.follow(self.robot)
            time.sleep(max(self._frame_due - time.monotonic(), 0.0))
            self._frame_due = time.monotonic() + self.dt
        return None

    def close(self) -> None:
        self.world.client.close()

    def state_dict(self) -> dict[str, Any]:
        """The episode so far, as its seed and actions."""
        if self._state is None:
            return {"seed": None, "actions": np.empty((0, len(self.action_channels)))}
        return {"seed": self._seed, "actions": np.reshape(self._actions, (-1, len(self.action_channels)))}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replay a saved episode, in this process or another."""
        self._state = None
        if state["seed"] is not None:
            self.reset(seed=int(state["seed"]))
            for action in state["actions"]:
                self.step(action)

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
        built = {name: node(info) for name, node in nodes.items() if node}
        for name, sensor in built.items():
            if not isinstance(sensor, Sensor):
                raise UserError(
                    f"{key}.{name}: its _target_ must be a subclass of rl_lab.envs.sensors.Sensor."
                )
        silent = [
            name for name, s in built.items() if isinstance(s.space, Box) and not math.prod(s.space.shape)
        ]
        if silent and len(silent) == len(built):
            raise UserError(
                f"{key}: {', '.join(silent)} can report nothing for this robot and task. Add others."
            )
        return SensorSuite([(n, s) for n, s in built.items() if n not in silent], layout, self.dt, key)

    def _with_privileged(self, own: Any, privileged: Any) -> dict[str, Any]:
        return {**({"observation": own} if self._flat else own), PRIVILEGED: privileged}

    def _snapshot(self, action: np.ndarray, previous: RobotState | None) -> RobotState:
        state = self._state = RobotState(self.robot, len(self._actions) * self.dt, action, previous)
        state.command = self.task.command(state)
        return state

    def _checked(self, action: Any) -> np.ndarray:
        values = np.asarray(action, dtype=float)
        if values.shape != self.action_space.shape:
            raise ValueError(f"An action has the shape {values.shape}, not {self.action_space.shape}.")
        if not np.isfinite(values).all():
            raise NonFiniteError(f"The action {values} is not finite. Try a lower learning rate.")
        return clip(values, 1.0)
