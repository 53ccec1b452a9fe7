"""Old checkpoints, as this release would have written them."""

from pathlib import Path
from typing import Any

from rl_lab.runtime.upgrade import FORMAT


def upgrade_checkpoint(state: dict[str, Any], run: Path) -> dict[str, Any]:
    """Of any of a run's three checkpoints, still packed."""
    return state | {"format": FORMAT}
