"""Format 2's checkpoints."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rl_lab.runtime.upgrade.common import Node, child
from rl_lab.runtime.upgrade.format_2_to_3.snapshot import upgrade_snapshots


def upgrade(state: Node, read_config: Callable[[], Node]) -> None:
    from rl_lab.core.state import pack, unpack  # Late: reports read configs, and do without PyTorch.

    training = child(state, "training")
    if snapshot := child(training, "env").get("snapshot"):
        upgrade_snapshots(snapshot["vector"])
    if rollout := child(training, "agent").get("rollout"):
        rollout["discarded"] = pack(np.zeros_like(unpack(rollout["truncated"])))
    if rollout or not training:  # An on-policy run, or a policy alone, which may be from one.
        config = read_config()
        _add_fixed_std(state, config)
        if best := training.get("best"):
            _add_fixed_std(best, config)
    _add_temperature_unit(child(child(training, "agent"), "learner"), read_config)
    _count_each_channel(state)
    _add_unclipped_squares(state)


def _add_fixed_std(policy: Node, config: Node) -> None:
    """PPO's decaying noise was not saved. It follows from the step at which the last rollout began."""
    algorithm = config["algorithm"]
    final_fraction = algorithm.get("final_std_fraction", 1)
    if final_fraction == 1:
        return
    num_envs = config["env"].get("num_envs", 1)
    rollout_steps = math.ceil(algorithm.get("rollout_steps", 2048) / num_envs) * num_envs
    began = max(policy["step"] - 1, 0) // rollout_steps * rollout_steps
    fraction = 1 - (1 - final_fraction) * began / config["steps"]
    policy["actor"]["fixed_std"] = config["model"]["policy"]["fixed_std"] * fraction


def _add_temperature_unit(learner: Node, read_config: Callable[[], Node]) -> None:
    """A run on a GPU did not save it."""
    may_lack_it = "critic.value_scale" in learner and "temperature_unit" not in learner
    if may_lack_it and read_config()["algorithm"].get("temperature") == "auto":
        learner["temperature_unit"] = learner["critic.value_scale"]


def _count_each_channel(state: dict[Any, Any]) -> None:
    """A normaliser had one count for all its channels."""
    for key, value in state.items():
        if isinstance(value, dict):
            _count_each_channel(value)
        elif str(key).endswith("count") and (moments := key.removesuffix("count") + "moments") in state:
            state[key] = value.expand(state[moments].shape[1]).clone()


def _add_unclipped_squares(state: dict[Any, Any]) -> None:
    """An optimiser kept no norm from before clipping. That of the clipped gradients stands in for it."""
    for key, value in list(state.items()):
        if isinstance(value, dict):
            _add_unclipped_squares(value)
        elif (
            str(key).endswith("remaining")
            and f"{(optimizer := key.removesuffix('remaining'))}square_0" in state
        ):
            squares = [each.sum() for name, each in state.items() if name.startswith(f"{optimizer}square_")]
            state[f"{optimizer}unclipped_square"] = sum(squares)
