"""Makes a plain network treat left and right alike, by tying its weights in pairs."""

import numpy as np
import torch
from torch import Tensor, nn

from rl_lab.core.errors import UserError
from rl_lab.core.mirror import Mirror, Symmetry
from rl_lab.models.critics import ValueCritic
from rl_lab.models.encoders import Encoder
from rl_lab.models.mlp import Network
from rl_lab.models.policies import ActionKindPolicy, GaussianPolicy, TanhPolicy


class TiedWeights:
    """Keeps a policy equivariant and a critic invariant, so that each sample also teaches its mirror image.

    The mirror image of a hidden layer is that layer in reverse order. This costs no further forward pass, and
    the networks stay ordinary ones. Their normaliser must have seen each row's image too.
    """

    def __init__(self, policy: nn.Module, critic: nn.Module, symmetry: Symmetry) -> None:
        plain = type(policy) in (GaussianPolicy, TanhPolicy, ActionKindPolicy)
        if not (plain and isinstance(policy, GaussianPolicy) and type(critic) is ValueCritic):
            raise UserError("it needs a gaussian or tanh policy, and a value critic")
        if type(policy.encoder) is not Encoder:
            raise UserError("it cannot mirror a model/preprocessor")
        outputs, deviations = symmetry.action, Mirror.of_order(symmetry.action.source)
        if len(policy.output.bias) > len(outputs.source):
            outputs = Mirror.joined([outputs, deviations])
        pairs = _pairs(policy, symmetry.observation, outputs)
        pairs += _pairs(critic, symmetry.observation, Mirror.of_signs([1.0]))
        if policy.raw_std is not None:
            pairs.append((policy.raw_std, deviations))
        self._ties = [
            (each, torch.tensor(mirror.source, device=each.device), each.new_tensor(mirror.sign))
            for each, mirror in pairs
        ]

    @torch.no_grad()
    def tie(self) -> None:
        """Set each weight to the mean of itself and its twin."""
        for parameter, source, sign in self._ties:
            flat = parameter.view(-1)
            flat.addcmul_(flat.index_select(0, source), sign).mul_(0.5)

    def are_tied(self) -> bool:
        return all(
            torch.allclose(parameter.view(-1), sign * parameter.view(-1)[source])
            for parameter, source, sign in self._ties
        )


def _pairs(network: Network, observation: Mirror, outputs: Mirror) -> list[tuple[Tensor, Mirror]]:
    """Each parameter, with the mirror of its flattened entries."""
    layers = [*network.layers, network.output]
    hidden = [Mirror.of_order(np.arange(len(layer.bias))[::-1].copy()) for layer in layers[:-1]]
    seen = Mirror(*(part[: len(layers[0].weight)] for part in observation))  # A policy sees only the first.
    pairs = []
    for layer, before, after in zip(layers, [seen, *hidden], [*hidden, outputs], strict=True):
        pairs += [(layer.weight, before.of_blocks(after)), (layer.bias, after)]
    for norm, units in zip(network.norms, hidden, strict=False):
        pairs += [(norm.scale, units), (norm.shift, units)]
    return pairs
