"""TorchRL specs as Gymnasium spaces, and values to and fro."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torchrl import data

from rl_lab.core.errors import UserError


class Translation(NamedTuple):
    """The space of one env, and conversions of a batch of its values."""

    space: spaces.Space[Any]
    to_gym: Callable[[Any], Any]
    to_torch: Callable[[Any], Any]


def translate(spec: Any, batch_dims: int, name: str) -> Translation:
    """`to_gym` takes a flat batch in a TensorDict, and `to_torch` gives nested dicts of tensors."""
    if isinstance(spec, data.Composite):
        parts = {
            key: translate(inner, batch_dims, f"{name}.{key}")
            for key, inner in spec.items()
            if inner is not None
        }
        return Translation(
            spaces.Dict({key: part.space for key, part in parts.items()}),
            lambda value: {key: part.to_gym(value[key]) for key, part in parts.items()},
            lambda value: {key: part.to_torch(value[key]) for key, part in parts.items()},
        )
    one = spec[(0,) * batch_dims] if batch_dims else spec
    shape = tuple(one.shape)

    def tensor(value: Any) -> Tensor:
        return torch.as_tensor(np.asarray(value), device=spec.device).to(spec.dtype).reshape(spec.shape)

    if isinstance(one, data.Binary | data.MultiOneHot):
        binary = spaces.MultiBinary(shape or (1,))
        return Translation(binary, lambda value: _array(value, binary), tensor)
    if isinstance(one, data.OneHot):
        space = _choices(np.full(shape[:-1], one.n))
        return Translation(
            space,
            lambda value: _array(value.numpy().argmax(-1), space),
            lambda index: tensor(np.eye(one.n)[index]),
        )
    if isinstance(one, data.Categorical):
        sizes = one.nvec.cpu().numpy() if isinstance(one, data.MultiCategorical) else one.n
        space = _choices(np.broadcast_to(sizes, shape))
        return Translation(space, lambda value: _array(value, space), tensor)
    if isinstance(one, data.Bounded | data.Unbounded):
        low, high = (np.broadcast_to(side.cpu().numpy(), shape) for side in (one.space.low, one.space.high))
        return Translation(spaces.Box(low.copy(), high.copy(), shape, low.dtype), Tensor.numpy, tensor)
    raise UserError(
        f"The TorchRL spec of {name} is an unsupported {type(spec).__name__}. Bounded, Unbounded, Binary, "
        "Categorical, OneHot and Composites of them work; an ExcludeTransform can drop the rest."
    )


def _array(batch: Any, space: Any) -> np.ndarray:
    return np.asarray(batch).astype(space.dtype).reshape(-1, *space.shape)


def _choices(sizes: np.ndarray) -> Any:
    return spaces.Discrete(int(sizes.item())) if sizes.size == 1 else spaces.MultiDiscrete(sizes)
