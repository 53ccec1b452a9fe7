"""Format 2's agents, learners and models."""

from typing import Any


def upgrade_config(config: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    return config


def upgrade_checkpoint(state: dict[str, Any]) -> None:
    pass
