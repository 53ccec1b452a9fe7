"""Format 2's agents, learners and models."""

from collections.abc import Callable
from typing import Any

import numpy as np


def upgrade_config(config: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    algorithm, env = config.get("algorithm"), config.get("env")
    if not isinstance(algorithm, dict) or not isinstance(env, dict):
        return config
    hindsight = algorithm.get("hindsight")
    if isinstance(hindsight, dict) and hindsight.get("enabled") and env.get("repeat") not in (None, 1):
        notes.append("Under env.repeat its hindsight replay gave wrong rewards, so that is now off.")
        return config | {"algorithm": algorithm | {"hindsight": hindsight | {"enabled": False}}}
    return config


def upgrade_checkpoint(state: dict[str, Any], config: Callable[[], dict[str, Any]]) -> None:
    # Not at the top: reports read configs, and do without PyTorch.
    from rl_lab.core.state import pack, unpack

    training = state.get("training", {})
    if rollout := training.get("agent", {}).get("rollout"):
        rollout["discarded"] = pack(np.zeros_like(unpack(rollout["truncated"])))
    if rollout or not training:  # An on-policy run's, or a best policy alone.
        settings = config()
        for policy in (state, training.get("best")):
            if policy:
                _add_fixed_std(policy, settings)


def _add_fixed_std(policy: dict[str, Any], config: dict[str, Any]) -> None:
    """PPO's falling noise was not saved. It follows from the step at which the last rollout began."""
    algorithm = config["algorithm"]
    fraction = algorithm.get("final_std_fraction", 1)
    if fraction == 1:
        return
    envs = config["env"].get("num_envs", 1)
    rollout = -(-algorithm.get("rollout_steps", 2048) // envs) * envs
    began = max(policy["step"] - 1, 0) // rollout * rollout
    std = config["model"]["policy"]["fixed_std"] * (1 - (1 - fraction) * began / config["steps"])
    policy["actor"]["fixed_std"] = std
