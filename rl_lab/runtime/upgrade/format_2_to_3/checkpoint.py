"""Old checkpoints, as this release would have written them."""

from collections.abc import Callable
from typing import Any

from rl_lab.runtime.upgrade import FORMAT
from rl_lab.runtime.upgrade.format_2_to_3 import config as format2_learning
from rl_lab.runtime.upgrade.format_2_to_3 import physics as format2_physics


def upgrade_checkpoint(state: dict[str, Any], config: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Of any of a run's three checkpoints, still packed."""
    if state["format"] < 2:
        _from_format_1(state)
    if state["format"] < 3:
        format2_physics.upgrade_checkpoint(state)
        format2_learning.upgrade_checkpoint(state, config)
        _count_each_channel(state)
    return state | {"format": FORMAT}


def _from_format_1(state: dict[str, Any]) -> None:
    if training := state.get("training"):
        training["evaluated_at"] = -1
        training["env"]["persistent"] = []
        agent = training["agent"]
        for replay in agent.keys() & {"replay", "imagined"}:
            _rename(agent[replay], ending="done")
        if "fitter" in agent:
            _rename(agent, fitter="trainer")
            _rename(agent["trainer"], trainee="online", noted="seen")
            for model in ("model", "online"):
                _rename(agent["trainer"][model], can_end="can_terminate")


def _count_each_channel(state: dict[Any, Any]) -> None:
    """A normaliser had one count for all its channels."""
    for key, value in state.items():
        if isinstance(value, dict):
            _count_each_channel(value)
        elif str(key).endswith("count") and (moments := key.removesuffix("count") + "moments") in state:
            state[key] = value.expand(state[moments].shape[1]).clone()


def _rename(state: dict[str, Any], **names: str) -> None:
    for old, new in names.items():
        state[new] = state.pop(old)
