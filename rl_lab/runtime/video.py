"""Watching a policy: a video file, or a live window."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled

from rl_lab.core.errors import UserError, import_extra
from rl_lab.core.system.opengl import drawing
from rl_lab.core.system.quiet import quiet
from rl_lab.envs.extras import BulletCamera, find
from rl_lab.envs.flat import FlatEnv
from rl_lab.runtime.evaluation import Act

SUFFIXES = (".mp4", ".gif")
MAX_FPS = 30
"""Frames are slow to draw without a GPU, so faster envs skip some."""


def record(env: FlatEnv, act: Act, rng: np.random.Generator, file: Path, seconds: float = math.inf) -> None:
    """Film one episode, or its first `seconds`, at its real speed. `env` must render `rgb_array`."""
    imageio = import_extra("imageio.v2", "video")
    rate = _steps_per_second(env)
    stride = math.ceil(rate / MAX_FPS)
    options: dict[str, Any] = {"duration": 1000 * stride / rate, "loop": 0}
    if file.suffix.lower() == ".mp4":
        import_extra("imageio_ffmpeg", "video")
        options = {"fps": rate / stride, "macro_block_size": 2, "ffmpeg_log_level": "error"}
    env.start(rng)
    with quiet():  # Without a display, SDL complains as it starts.
        first = _frame(env)
    file.parent.mkdir(parents=True, exist_ok=True)
    # Resolved, since ffmpeg reads a name with a leading "-" or a ":" as an option or a protocol.
    with imageio.get_writer(file.resolve(), **options) as writer:
        writer.append_data(first)
        while True:
            env.step(act(env.observation, env.lengths == 0))
            episode_ended = env.lengths[0] == 0
            if episode_ended or env.lengths[0] >= seconds * rate:
                return
            if env.lengths[0] % stride == 0:
                writer.append_data(_frame(env))


def paced(env: FlatEnv, act: Act) -> Act:
    """`act`, held to real time for a live window. PyBullet's own tasks neither wait nor move their camera."""
    period, camera = 1 / _steps_per_second(env), find(env.vector, BulletCamera)
    due = 0.0

    def wait_and_act(observation: np.ndarray, first: np.ndarray) -> np.ndarray:
        nonlocal due
        if camera is not None:
            camera.camera_adjust()
        time.sleep(max(due - time.monotonic(), 0))
        due = time.monotonic() + period
        return act(observation, first)

    return wait_and_act


def _steps_per_second(env: FlatEnv) -> float:
    return env.vector.metadata.get("render_fps") or MAX_FPS


def _frame(env: FlatEnv) -> np.ndarray:
    modes = env.vector.metadata.get("render_modes", ())
    if "rgb_array" not in modes:
        raise UserError("This env draws no frames: its metadata['render_modes'] lacks 'rgb_array'.")
    try:
        with drawing():
            return np.ascontiguousarray(env.vector.render())
    except DependencyNotInstalled as error:
        raise UserError(f"This env cannot draw: {error}") from None
