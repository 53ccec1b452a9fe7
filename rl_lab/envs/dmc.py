"""The DeepMind Control Suite (Tassa et al., 2018) as Gymnasium envs."""

import importlib.util
import math
import sys
from collections import deque
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from pydantic import Field

from rl_lab.core.errors import UserError, import_extra, suggest
from rl_lab.core.seeding import draw_seed
from rl_lab.core.settings import Natural
from rl_lab.core.specs import MIN_PICTURE
from rl_lab.core.system.opengl import choose_opengl, require_opengl
from rl_lab.core.system.quiet import quiet, quiet_mujoco

VIDEO_SIZE = (240, 320)
LUMA = np.array([[0.299], [0.587], [0.114]])


class ControlSuite(gymnasium.Env[Any, np.ndarray]):
    """A task of the DeepMind Control Suite. Its episodes last 1,000 steps.

    id: `domain-task`, such as `cheetah-run` or `ball_in_cup-catch`.
    camera: The index of the camera that draws; null takes one that follows the body.
    """

    def __init__(self, render_mode: str | None = None, *, id: str, camera: Natural | None = None) -> None:
        if render_mode == "human":
            raise UserError("env=dmc opens no window. Film it with --video instead.")
        if sys.version_info >= (3, 13) and importlib.util.find_spec("dm_control") is None:
            raise UserError(
                "env=dmc needs dm_control. Its labmaze, which the suite does not use, has no wheels for this "
                "Python, so in the rl-lab checkout run: pip install --no-deps dm-control && "
                "pip install '.[mujoco]' dm-env dm-tree lxml pyparsing requests"
            )
        choose_opengl()
        if render_mode or id == "quadruped-escape":  # It draws its hills.
            require_opengl()
        suite = import_extra("dm_control.suite", "dmc")
        quiet_mujoco(console=True)
        tasks = {"-".join(pair): pair for pair in suite.ALL_TASKS}
        if id not in tasks:
            raise UserError(f"env.id={id}: dm_control has no such task. {suggest(id, tasks)}")
        domain, task = tasks[id]
        # The time limit is applied outside. The seed fixes what some tasks draw as they are built.
        with quiet():  # MuJoCo finds some of the suite's models out of date.
            self._env = suite.load(domain, task, {"time_limit": math.inf, "random": 0})
        following = 2 if domain == "quadruped" else 0
        self._camera = following if camera is None else camera
        if camera is not None and camera >= (cameras := self._env.physics.model.ncam):
            raise UserError(f"env.camera={camera}: {id} has cameras 0 to {cameras - 1}.")
        self._cameras: dict[int, Any] = {}
        self.render_mode, self.dt = render_mode, self._env.control_timestep()
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 1 / self.dt}
        actions = self._env.action_spec()
        self.action_space = Box(actions.minimum, actions.maximum, dtype=np.float64)
        sizes = {name: math.prod(spec.shape) for name, spec in self._env.observation_spec().items()}
        self._parts = {name: Box(-np.inf, np.inf, (size,)) for name, size in sizes.items() if size}
        self.observation_space = Dict(dict(self._parts))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.task.random.seed(draw_seed(self.np_random))
        return self._observed(self._env.reset()), {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._env.step(action)
        terminated = step.last() and step.discount == 0
        return self._observed(step), float(step.reward), terminated, step.last() and not terminated, {}

    def _observed(self, step: Any) -> dict[str, np.ndarray]:
        return {name: np.array(step.observation[name], np.float32).ravel() for name in self._parts}

    def render(self) -> Any:
        return self._env.physics.render(*VIDEO_SIZE, self._camera)

    def close(self) -> None:
        self._env.physics.free()

    def picture(self, size: int) -> np.ndarray:
        """A square frame, without the shadows and reflections that take most of a CPU's time to draw."""
        if size not in self._cameras:
            require_opengl()
            mujoco = import_extra("dm_control.mujoco", "dmc")
            camera = self._cameras[size] = mujoco.Camera(self._env.physics, size, size, self._camera)
            for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
                camera.scene.flags[flag] = False
        return self._cameras[size].render()


class Pixels(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Replaces a dm_control task's observation by its camera's latest frames, oldest first.

    size: Height and width, in pixels.
    frames: How many, one a decision.
    grey: One plane a frame, and not three.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        *,
        size: Annotated[int, Field(ge=MIN_PICTURE, le=480)] = 64,
        frames: Annotated[int, Field(ge=1, le=16)] = 3,
        grey: bool = True,
    ) -> None:
        super().__init__(env)
        if not isinstance(suite := env.unwrapped, ControlSuite):
            raise UserError("env.wrappers: Pixels needs env=dmc. A robot has env/sensors=[camera].")
        self._suite, self._size, self._grey = suite, size, grey
        self._frames: deque[np.ndarray] = deque(maxlen=frames)
        self.observation_space = Box(0, 255, (size, size, frames * (1 if grey else 3)), np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        return self._seen(self._frames.maxlen or 1), info

    def step(self, action: Any) -> Any:
        _, *rest = self.env.step(action)
        return self._seen(1), *rest

    def _seen(self, count: int) -> np.ndarray:
        frame = self._suite.picture(self._size)
        self._frames.extend([(frame @ LUMA if self._grey else frame).astype(np.uint8)] * count)
        return np.concatenate(self._frames, -1)
