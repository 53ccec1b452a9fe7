"""TEMPORARY: the old names, until their importers have moved to `flat` and `build`."""

from typing import Any

from rl_lab.envs.build import build_env
from rl_lab.envs.flat import Episode

__all__ = ["BatchedEnv", "Episode"]


def BatchedEnv(copies: Any, action: Any) -> Any:
    return build_env(*copies)
