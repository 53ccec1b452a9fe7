"""Whole arrays of steps, between the env's own units and the flat rows."""

import numpy as np

from rl_lab.envs.actions import ActionCodec
from rl_lab.envs.observations import Part


def flat_actions(codec: ActionCodec, values: np.ndarray) -> np.ndarray:
    """`values` has the action's numbers along its last axis. Nothing is clipped."""
    return (values - codec.centre) / np.where(codec.scale == 0, 1, codec.scale)


def unflattened(part: Part, rows: np.ndarray) -> np.ndarray:
    """A part's values in flat rows. Of a one-hot group, the likeliest."""
    values = rows[..., part.start : part.stop]
    if part.categories:
        groups = np.split(values, np.cumsum(part.categories)[:-1], -1)
        values = np.stack([group.argmax(-1) for group in groups], -1) + np.ravel(part.space.start)
    elif part.space.dtype.kind != "f":
        values = values.round()
    return values.astype(part.space.dtype).reshape(rows.shape[:-1] + part.space.shape)
