"""Resolves the joint and link names that a config mentions."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from rl_lab.core.errors import UserError, suggest
from rl_lab.core.settings import NonNegative, Positive

PerJoint = float | list[float] | dict[str, float] | None
PositivePerJoint = Positive | list[Positive] | dict[str, Positive] | None
NonNegativePerJoint = NonNegative | list[NonNegative] | dict[str, NonNegative] | None


def select(patterns: Sequence[str], names: Sequence[str], key: str, kind: str) -> list[str]:
    """The names that match the patterns, such as `*_knee`, in the patterns' order."""
    chosen: list[str] = []
    for pattern in patterns:
        matches = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            nearest = suggest(pattern, names)
            hint = f"{nearest} " if nearest.endswith("?") else ""
            raise UserError(
                f"{key}: '{pattern}' is no {kind}. {hint}The {kind}s are: {', '.join(names) or 'none'}."
            )
        chosen += matches
    return list(dict.fromkeys(chosen))


def per_joint(given: PerJoint, joints: Sequence[str], default: np.ndarray, key: str) -> np.ndarray:
    """One value for each joint, from one number, a list, or a mapping from some names or patterns."""
    values = np.array(default, dtype=float)
    if isinstance(given, dict):
        for pattern, value in given.items():
            values[[joints.index(name) for name in select([pattern], joints, key, "actuated joint")]] = value
    elif isinstance(given, list) and len(given) != len(joints):
        raise UserError(f"{key}={given}: give one number, or one for each of {', '.join(joints)}.")
    elif given is not None:
        values[:] = given
    return values
