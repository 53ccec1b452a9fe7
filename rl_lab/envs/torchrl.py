"""Any TorchRL environment, from a function or class that makes it."""

import traceback
from typing import Any

from rl_lab.core.errors import UserError, import_extra
from rl_lab.core.settings import locate
from rl_lab.envs.vector import SingleEnv


def make(render_mode: str | None = None, *, factory: str, kwargs: dict[str, Any] | None = None) -> Any:
    """A TorchRL `EnvBase`, unbatched or batch-locked.

    factory: `module.callable`, which returns the env.
    kwargs: Arguments for it.
    """
    torchrl_envs = import_extra("torchrl.envs", "torchrl")
    from rl_lab.envs.adapters.torchrl_vector import TorchRLVectorEnv

    if render_mode:
        raise UserError("TorchRL envs have no common way to render, so there can be no video or window.")
    env = locate(factory, "env.factory")(**(kwargs or {}))
    if not isinstance(env, torchrl_envs.EnvBase):
        raise UserError(f"env.factory={factory} gave a {type(env).__name__}, not a TorchRL EnvBase.")
    if "done" not in env.done_keys:
        raise UserError(
            f"env.factory={factory}: the env needs a 'done' key at its root, for the whole episode."
        )
    try:
        torchrl_envs.check_env_specs(env)
    except (AssertionError, RuntimeError, ValueError, KeyError) as error:
        if _raised_outside_torchrl(error):
            raise
        raise UserError(
            f"env.factory={factory}: what the env returns does not match its specs. "
            "Make the keys, shapes, dtypes and bounds that _reset and _step give agree with them. "
            f"TorchRL's check_env_specs says:\n{error}"
        ) from None
    return TorchRLVectorEnv(env) if env.batch_size else SingleEnv(TorchRLVectorEnv(env))


def _raised_outside_torchrl(error: Exception) -> bool:
    """A fault in the user's own code keeps its traceback."""
    modules = [frame.f_globals["__name__"] for frame, _ in traceback.walk_tb(error.__traceback__)][1:]
    return any(module.partition(".")[0] not in ("torch", "torchrl", "tensordict") for module in modules)
