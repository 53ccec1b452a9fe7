"""An MJCF's `<option>`, as the keys of `env.physics`."""

import math
from pathlib import Path
from typing import Any

from rl_lab.core.errors import UserError
from rl_lab.robots.model.mjcf.document import Document


def physics_of(spec: Any) -> dict[str, float]:
    """`friction` is a factor on the file's own."""
    option = spec.option
    gravity = math.hypot(*option.gravity)
    return {
        "time_step": option.timestep,
        "iterations": option.iterations,
        "gravity": gravity,
        "friction": 1.0,
    }


def read_physics(path: Path) -> dict[str, float]:
    """Empty for a file that cannot be read. Building its robot says why."""
    try:
        return physics_of(Document(path).spec())
    except UserError:
        return {}
