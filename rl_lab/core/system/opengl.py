"""How MuJoCo draws where there is no display."""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from rl_lab.core.errors import UserError, import_extra

_OFF = ("off", "disable", "disabled", "false", "0")


@functools.cache
def choose_opengl() -> None:
    """Take EGL if it works, and otherwise no drawing. Left alone, MuJoCo's users take GLFW and abort."""
    if sys.platform != "linux" or any(map(os.environ.get, ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"))):
        return
    mujoco: Any = import_extra("mujoco", "mujoco")
    try:
        egl = importlib.import_module("mujoco.egl")
        works = egl.create_initialized_egl_device_display() != egl.EGL.EGL_NO_DISPLAY
    except Exception:  # PyOpenGL raises AttributeError for a library that is missing.
        works = False
    os.environ["MUJOCO_GL"] = "egl" if works else "disable"
    if works:  # MuJoCo read the variable as it was imported, and took GLFW for its own Renderer.
        mujoco.GLContext = mujoco.rendering.classic.gl_context.GLContext = egl.GLContext


def require_opengl() -> None:
    choose_opengl()
    if os.environ.get("MUJOCO_GL") in _OFF:
        raise UserError(
            "MuJoCo cannot draw here. Without a display it needs EGL: on Debian or Ubuntu, apt install "
            "libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0. If you set MUJOCO_GL, unset it."
        )


@contextlib.contextmanager
def drawing() -> Iterator[None]:
    """Around code that makes or renders anyone's env, which may draw with MuJoCo."""
    if "mujoco" in sys.modules:
        choose_opengl()
    try:
        yield
    except Exception as error:
        mujoco = sys.modules.get("mujoco")
        # With drawing off, Gymnasium's renderer raises the first, and MuJoCo's own the second.
        if mujoco and isinstance(error, RuntimeError | mujoco.FatalError):
            require_opengl()
        raise
