"""Old checkpoints, as this release would have written them."""

from pathlib import Path
from typing import Any

from rl_lab.runtime.upgrade import FORMAT


def upgrade_checkpoint(state: dict[str, Any], run: Path) -> dict[str, Any]:
    """Of any of a run's three checkpoints, still packed."""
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
    return state | {"format": FORMAT}


def _rename(state: dict[str, Any], **names: str) -> None:
    for old, new in names.items():
        state[new] = state.pop(old)
