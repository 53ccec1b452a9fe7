"""Any registered Gymnasium environment, by its id."""

import contextlib
import importlib
import sys
from typing import Any

import gymnasium
import numpy as np
import pybullet_envs_gymnasium  # noqa: F401  Registers PyBullet's tasks.
from gymnasium.envs.registration import find_highest_version, load_env_creator

from rl_lab.core.errors import UserError, suggest
from rl_lab.core.signatures import signature
from rl_lab.core.system.opengl import drawing
from rl_lab.core.system.quiet import quiet, quiet_mujoco


def make(
    render_mode: str | None = None, *, id: str, kwargs: dict[str, Any] | None = None
) -> gymnasium.Env[Any, Any]:
    """A registered Gymnasium environment.

    id: `Name-v0`, or `module:Name-v0` to import the module that registers it.
    kwargs: Arguments for its constructor.
    """
    spec = _find(id)
    kwargs = dict(kwargs or {}) | ({"render_mode": render_mode} if render_mode else {})
    if str(spec.entry_point).startswith("gymnasium.envs.mujoco"):
        quiet_mujoco(console=True)
        with quiet():  # MuJoCo finds some of their models out of date.
            return _make(spec, kwargs)
    if not str(spec.entry_point).startswith("pybullet_envs_gymnasium"):
        return _make(spec, kwargs)
    with quiet():
        env = _make(spec, kwargs)
        env.reset(seed=0)  # In these tasks the first episode differs from later ones with the same seed.
    return env


def load(id: str) -> None:
    """Import its code, and build nothing."""
    if isinstance(entry_point := _find(id).entry_point, str):
        with contextlib.suppress(ImportError):  # Building it says what is missing.
            load_env_creator(entry_point)


def _find(id: str) -> gymnasium.envs.registration.EnvSpec:
    module, _, name = id.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"env.id={id}: {error}. Install it, or put it in the current folder or in --config-dir."
        ) from None
    if name not in gymnasium.registry:
        raise UserError(
            f"env.id={id}: no such environment is registered. {suggest(name, gymnasium.registry)}"
        )
    return gymnasium.registry[name]


def _make(spec: gymnasium.envs.registration.EnvSpec, kwargs: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    try:
        creator = (
            load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
        )
        if creator is not None:
            names, takes_any = _parameters(creator)
            if not takes_any and (unknown := kwargs.keys() - names):
                name = min(unknown)
                raise UserError(f"env.kwargs.{name}: {spec.id} has no such argument. {suggest(name, names)}")
        if "mujoco" in sys.modules:
            _mend_joint_types(sys.modules["mujoco"].mjtJoint)
        with drawing() if kwargs.get("render_mode") else contextlib.nullcontext():
            return gymnasium.make(spec.id, disable_env_checker=True, **kwargs)
    except (ImportError, gymnasium.error.Error) as error:
        name = f"{spec.namespace}/{spec.name}" if spec.namespace else spec.name
        newest = find_highest_version(spec.namespace, spec.name)
        hint = f" Its newest version is env.id={name}-v{newest}." if newest != spec.version else ""
        raise UserError(f"env.id={spec.id} cannot be made: {str(error).rstrip('.')}.{hint}") from None


def _mend_joint_types(enum: Any) -> None:
    """Make MuJoCo's joint types equal the NumPy integers in `model.jnt_type` again.

    Gymnasium-Robotics asserts `model.jnt_type[i] in (mjJNT_HINGE, mjJNT_SLIDE)`, which fails on MuJoCo 4.
    """
    if np.int32(enum.mjJNT_HINGE) in (enum.mjJNT_HINGE,):
        return
    equals = enum.__eq__
    enum.__eq__ = lambda self, other: equals(self, int(other) if isinstance(other, np.integer) else other)
    enum.__ne__ = lambda self, other: not enum.__eq__(self, other)


def _parameters(creator: Any) -> tuple[set[str], bool]:
    parameters = signature(creator).parameters
    return set(parameters), any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
