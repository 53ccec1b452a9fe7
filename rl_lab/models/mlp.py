"""The one network builder."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from rl_lab.core.system.machine import require_memory

Activation = Literal["relu", "elu", "silu", "gelu", "tanh"]
Initialisation = Literal["uniform", "xavier", "orthogonal"]
Hidden = Annotated[Sequence[Annotated[int, Field(ge=1, le=16384)]], Field(max_length=64)]

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "elu": functional.elu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "tanh": torch.tanh,
}


class Linear(nn.Module):
    """An affine layer, or `members` of them evaluated as one batched product."""

    def __init__(
        self, inputs: int, outputs: int, members: int | None, init: Initialisation, gain: float
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty((members, inputs, outputs) if members else (inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros((members, 1, outputs) if members else (outputs,)))
        for matrix in self.weight.detach().view(-1, inputs, outputs):
            if init == "orthogonal":
                nn.init.orthogonal_(matrix, gain)
            elif init == "xavier":
                nn.init.xavier_uniform_(matrix)
            else:
                nn.init.uniform_(matrix, -(inputs**-0.5), inputs**-0.5)
        if init == "uniform":
            nn.init.uniform_(self.bias, -(inputs**-0.5), inputs**-0.5)

    def forward(self, x: Tensor, members: int | None = None) -> Tensor:
        weight, bias = _first(self.weight, members), _first(self.bias, members)
        if weight.shape[-1] == 1:  # As a sum it fuses with the activation before it.
            return (x * (weight.mT if weight.dim() == 3 else weight[:, 0])).sum(-1, keepdim=True) + bias
        product = torch.bmm(x.expand(len(weight), -1, -1), weight) if weight.dim() == 3 else x @ weight
        return product + bias.to(product.dtype)


class LayerNorm(nn.Module):
    """Layer normalisation with a scale and a shift for each member."""

    def __init__(self, size: int, members: int | None) -> None:
        super().__init__()
        shape = (members, 1, size) if members else (size,)
        self.scale = nn.Parameter(torch.ones(shape))
        self.shift = nn.Parameter(torch.zeros(shape))

    def forward(self, x: Tensor, members: int | None = None) -> Tensor:
        centred = x.float() - x.float().mean(-1, keepdim=True)
        normalised = centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt()
        return (normalised * _first(self.scale, members) + _first(self.shift, members)).to(x.dtype)


class Network(nn.Module):
    """A multi-layer perceptron, and the base of every model. With `members`, that many along a new axis.

    hidden: Width of each hidden layer.
    activation: Follows each hidden layer.
    layer_norm: Normalise each hidden layer before its activation.
    init: `uniform` is PyTorch's default; `xavier` and `orthogonal` start biases at zero.
    """

    config_key = "model.*"

    def __init__(
        self,
        inputs: int,
        outputs: int,
        members: int | None = None,
        output_gain: float = 1.0,
        *,
        hidden: Hidden = (128, 128),
        activation: Activation = "relu",
        layer_norm: bool = False,
        init: Initialisation = "uniform",
    ) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        weights = (members or 1) * sum(map(math.prod, itertools.pairwise([*sizes, outputs])))
        ensemble = f", {self.config_key}.members={members}" if (members or 1) > 1 else ""
        # Float32, five times over: with its gradient, Adam's two moments and a target network.
        require_memory(20 * weights, f"{self.config_key}.hidden={list(hidden)}{ensemble}: this network")
        self.layers = nn.ModuleList(
            Linear(*pair, members, init, math.sqrt(2)) for pair in itertools.pairwise(sizes)
        )
        self.norms = nn.ModuleList(LayerNorm(size, members) for size in hidden if layer_norm)
        self.output = Linear(sizes[-1], outputs, members, init, output_gain)
        self.activation = activation

    def mlp(self, x: Tensor, members: int | None = None) -> Tensor:
        """The network's outputs, in float32. With `members`, those of the first so many."""
        for layer, norm in itertools.zip_longest(self.layers, self.norms):
            x = layer(x, members)
            x = _ACTIVATIONS[self.activation](x if norm is None else norm(x, members))
        if not torch.is_autocast_enabled(x.device.type):
            return self.output(x, members)
        with torch.autocast(x.device.type, enabled=False):  # Values need more than bfloat16's 8 bits.
            return self.output(x.float(), members)


def _first(parameter: Tensor, members: int | None) -> Tensor:
    return parameter if members is None else parameter[:members]
