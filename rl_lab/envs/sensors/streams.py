"""Random streams that do not disturb one another."""

import zlib

import numpy as np


def stream(seed: int, name: str) -> np.random.Generator:
    """The generator of one named part, so that adding or removing a part changes no other's draws."""
    return np.random.default_rng([zlib.crc32(name.encode()), seed])
