"""Saving and restoring state as tensors and plain values, which load without running code."""

from typing import Any, ClassVar

import numpy as np
import torch

_ARRAY = "__array__"


class Stateful:
    """Saves the attributes named in `saved`, by this class and by each of its bases."""

    saved: ClassVar[tuple[str, ...]] = ()

    def _saved_names(self) -> list[str]:
        return [name for base in type(self).__mro__ for name in vars(base).get("saved", ())]

    def state_dict(self) -> dict[str, Any]:
        return {name: pack(getattr(self, name)) for name in self._saved_names()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self._saved_names():
            current = getattr(self, name)
            if hasattr(current, "load_state_dict"):
                current.load_state_dict(state[name])
            elif isinstance(current, np.random.Generator):
                current.bit_generator.state = state[name]
            else:
                setattr(self, name, unpack(state[name]))


def pack(value: Any) -> Any:
    """`value` as tensors and plain values. Arrays are shared, not copied."""
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.ndarray):
        tensor = torch.from_numpy(np.require(value, requirements=["C", "W"]))
        # An empty view may have another array's address, and torch.save refuses one address with two types.
        return {_ARRAY: tensor if value.size else tensor.new_empty(tensor.shape)}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {key: pack(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [pack(item) for item in value]
    return value


def unpack(value: Any) -> Any:
    if isinstance(value, dict):
        if _ARRAY in value:
            return value[_ARRAY].numpy().copy()
        return {key: unpack(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unpack(item) for item in value]
    return value
