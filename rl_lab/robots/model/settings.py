"""Kinds of setting that the parts of a robot share."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from rl_lab.core.errors import UserError
from rl_lab.core.settings import NonNegative, Positive

MAX_LATENCY = 10.0


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("give [low, high], with the lower number first")
    return pair


def _has_target(node: Any) -> Any:
    if isinstance(node, dict):
        raise ValueError(
            "none of the chosen options has a part of this name. Check its spelling, choose an option that "
            "has it, or give it a _target_"
        )
    return node


Latency = Annotated[float, Field(ge=0, le=MAX_LATENCY)]
Vector = Annotated[list[float], Field(min_length=3, max_length=3)]
Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_ordered)]
LatencyRange = Annotated[tuple[Latency, Latency], AfterValidator(_ordered)]

Nodes = dict[str, Annotated[Callable[..., Any] | None, BeforeValidator(_has_target)]]
"""`_target_` nodes by name. Null stands for one that was removed."""


def build_parts(nodes: Nodes | None, kind: type, key: str, *arguments: Any) -> dict[str, Any]:
    """The parts that the nodes at `key` name, each checked to be a `kind`."""
    parts = {name: node(*arguments) for name, node in (nodes or {}).items() if node}
    for name, part in parts.items():
        if not isinstance(part, kind):
            raise UserError(
                f"{key}.{name}: its _target_ must be a subclass of {kind.__module__}.{kind.__name__}."
            )
    return parts
