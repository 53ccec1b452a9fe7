"""A format-2 robot keeps the spaces and the action map that it was trained with."""

from pathlib import Path
from typing import Any


def upgrade_config(config: dict[str, Any], run: Path, notes: list[str]) -> dict[str, Any]:
    return config
