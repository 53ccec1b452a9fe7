"""Settings that hold named parts: sensors, terms and randomisers."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator


def _has_target(node: Any) -> Any:
    if isinstance(node, dict):
        raise ValueError(
            "none of the chosen options has a part of this name. Check its spelling, choose an option that "
            "has it, or give it a _target_"
        )
    return node


Nodes = dict[str, Annotated[Callable[..., Any] | None, BeforeValidator(_has_target)]]
"""`_target_` nodes by name. Null stands for one that was removed."""
