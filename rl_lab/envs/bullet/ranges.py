"""Settings of the form [low, high]."""

from typing import Annotated

from pydantic import AfterValidator

from rl_lab.core.settings import NonNegative, Positive
from rl_lab.envs.sensors.sensor import Latency


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("give [low, high], with the lower number first")
    return pair


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_ordered)]
LatencyRange = Annotated[tuple[Latency, Latency], AfterValidator(_ordered)]
