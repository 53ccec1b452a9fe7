"""Names and units for the numbers that an environment reads and writes."""

from dataclasses import dataclass

PRIVILEGED = "privileged"
"""The top-level key of a Dict observation that only critics and dynamics models see."""


@dataclass(frozen=True)
class Channel:
    """One number of an observation or an action."""

    name: str
    unit: str = ""
