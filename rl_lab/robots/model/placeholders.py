"""Limits that nobody measured: CAD exporters and simulators' examples write some large number."""

import math
from collections.abc import Sequence

import numpy as np

from rl_lab.core.errors import listed
from rl_lab.physics.description import Joint
from rl_lab.physics.mechanics import GRAVITY

MOST_TORQUE = 10.0
"""In units of the robot's weight times its size. The A1 and the G1 have under 0.5."""
MOST_RANGE = 4 * math.pi + 0.1
"""Two turns, which a UR arm's joints really have."""
MOST_SPEED = 300.0


def placeholder_notes(joints: Sequence[Joint], torques: np.ndarray, mass: float, size: float) -> list[str]:
    """A sentence for each kind that these hinges have. `torques` are the limits that their motors keep to."""
    found: dict[tuple[str, str], list[str]] = {}
    for joint, torque in zip(joints, torques.tolist(), strict=True):
        if joint.slides:
            continue
        if torque == joint.effort and torque > MOST_TORQUE * GRAVITY * mass * size:
            found.setdefault((f"A torque limit of {torque:g} N·m", "motor.max_torque"), []).append(joint.name)
        if joint.limited and joint.upper - joint.lower > MOST_RANGE:
            limit = f"A range of {joint.lower:g} to {joint.upper:g} rad"
            found.setdefault((limit, "limits"), []).append(joint.name)
        if MOST_SPEED < joint.velocity < math.inf:
            found.setdefault((f"A speed limit of {joint.velocity:g} rad/s", "speed_limit"), []).append(
                joint.name
            )
    return [
        f"{limit} looks like a placeholder: {listed(names)}. Give the real one as env.robot.{key}."
        for (limit, key), names in found.items()
    ]
