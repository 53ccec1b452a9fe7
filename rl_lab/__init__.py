"""Reinforcement learning for robots in simulation.

train(overrides): trains as the command line does, and returns the run's folder.
load_policy(run_dir, checkpoint="latest", deterministic=True): a callable from an observation to an action.
load_dynamics(run_dir): a run's learned model, as a Gymnasium env that also predicts batches and sequences.
load_env(run_dir, overrides=()): the run's env, as one Gymnasium env.
constant_action(space, value=0.0, dtype=None): the action of a space that is nearest to `value` everywhere.
summary(*folders, target=None, metric="eval/mean_reward", minimize=False): a report's table, as a DataFrame.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rl_lab.app.api import train
    from rl_lab.app.runs.env import load_env
    from rl_lab.app.runs.load import load_dynamics, load_policy
    from rl_lab.envs.codec.actions import constant_action
    from rl_lab.results.comparison import summary

__all__ = ["constant_action", "load_dynamics", "load_env", "load_policy", "summary", "train"]

# Imported when first used, so that `rl-lab --help` does not wait for PyTorch.
_MODULES = {
    "constant_action": "rl_lab.envs.codec.actions",
    "load_dynamics": "rl_lab.app.runs.load",
    "load_env": "rl_lab.app.runs.env",
    "load_policy": "rl_lab.app.runs.load",
    "summary": "rl_lab.results.comparison",
    "train": "rl_lab.app.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rl_lab' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
