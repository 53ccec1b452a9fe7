"""Format 1's checkpoints."""

from collections.abc import Callable

from rl_lab.runtime.upgrade.common import Node


def upgrade(state: Node, read_config: Callable[[], Node]) -> None:
    training = state.get("training")
    if not training:
        return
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


def _rename(state: Node, **names: str) -> None:
    for old, new in names.items():
        state[new] = state.pop(old)
