"""What is simulated otherwise since format 2."""

from pathlib import Path
from typing import Any


def upgrade_config(config: dict[str, Any], run: Path, notes: list[str]) -> dict[str, Any]:
    return config


def upgrade_checkpoint(state: dict[str, Any]) -> None:
    pass
