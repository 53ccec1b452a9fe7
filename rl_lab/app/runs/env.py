"""A run's env, for the user's own code."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium

from rl_lab.app.runs.eval_overrides import variants
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.schema import plan_env
from rl_lab.app.runs.stored import TO_EVALUATE, runnable_config
from rl_lab.app.runs.trust import trusting
from rl_lab.core.errors import UserError
from rl_lab.envs.build import build_gym_env


def load_env(
    run_dir: str | PathLike[str], overrides: Sequence[str] = (), trust: bool = False
) -> gymnasium.Env[Any, Any]:
    """One Gymnasium env with the run's wrappers and time limit. `overrides` are `env.KEY` or `env/GROUP`."""
    run, overrides = Path(run_dir), [overrides] if isinstance(overrides, str) else overrides
    with trusting(trust):
        config, origin = runnable_config(run, TO_EVALUATE), Origin.read(run)
        variant, *others = variants(config, origin, overrides)
        if others or not all(key.startswith("env") for key in variant.overrides):
            raise UserError(
                f"overrides={list(overrides)}: give one value each, for env.KEY or env/GROUP only."
            )
        with origin.restored():
            settings, factory = plan_env(variant.config["env"])
            return build_gym_env(factory, settings)
