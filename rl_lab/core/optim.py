"""Optimisation written in tensor operations alone, so that it compiles with the update around it."""

import copy
from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


def scalar(value: float) -> Tensor:
    """A setting held as an input of the graph, so that another value needs no new compilation."""
    return nn.Buffer(torch.tensor(float(value)), persistent=False)


class Adam(nn.Module):
    """Adam, with optional clipping of the gradients' joint norm and an L2 penalty that spares biases."""

    def __init__(
        self,
        parameters: Iterable[tuple[str, Tensor]],
        lr: float,
        *,
        max_grad_norm: float | None = None,
        l2: float = 0.0,
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__()
        named = dict(parameters)
        self.trained = list(named.values())
        self.penalised = [name.endswith("weight") for name in named]
        self.lr = scalar(lr)
        self.lr_scale = nn.Buffer(torch.ones(()))
        self.max_grad_norm = None if max_grad_norm is None else scalar(max_grad_norm)
        self.l2 = scalar(l2) if l2 else None
        self.epsilon = epsilon
        self.decays = nn.Buffer(torch.tensor([0.9, 0.999]), persistent=False)
        self.remaining = nn.Buffer(torch.ones(2))
        """Each decay to the power of the steps made: the share of a moment that is still its initial zero."""
        for index, parameter in enumerate(self.trained):
            self.register_buffer(f"mean_{index}", torch.zeros_like(parameter))
            self.register_buffer(f"square_{index}", torch.zeros_like(parameter))

    def minimize(self, loss: Tensor) -> None:
        """One step down `loss`, for this optimiser's parameters alone."""
        with torch.autocast(loss.device.type, enabled=False):
            gradients = list(torch.autograd.grad(loss, self.trained, materialize_grads=True))
        with torch.no_grad():
            self._step(self._regularised(gradients))

    def _regularised(self, gradients: list[Tensor]) -> list[Tensor]:
        if self.l2 is not None:
            gradients = [
                gradient + self.l2 * parameter if penalised else gradient
                for gradient, parameter, penalised in zip(
                    gradients, self.trained, self.penalised, strict=True
                )
            ]
        if self.max_grad_norm is not None:
            norm = torch.stack([gradient.square().sum() for gradient in gradients]).sum().sqrt()
            shrink = (self.max_grad_norm / (norm + 1e-6)).clamp(max=1)
            gradients = [gradient * shrink for gradient in gradients]
        return gradients

    def _step(self, gradients: list[Tensor]) -> None:
        self.remaining.mul_(self.decays)
        correction = (1 - self.remaining[1]).sqrt()
        rate = self.lr * self.lr_scale * correction / (1 - self.remaining[0])
        epsilon = self.epsilon * correction
        for index, (parameter, gradient) in enumerate(zip(self.trained, gradients, strict=True)):
            mean, square = getattr(self, f"mean_{index}"), getattr(self, f"square_{index}")
            mean.mul_(0.9).add_(gradient, alpha=0.1)
            square.mul_(0.999).add_(gradient * gradient, alpha=0.001)
            parameter.sub_(rate * mean / (square.sqrt() + epsilon))


def frozen_copy(module: M) -> M:
    """A target network: the same weights, and no gradients."""
    return copy.deepcopy(module).requires_grad_(False)


@torch.no_grad()
def polyak_update(target: nn.Module, source: nn.Module, rate: Tensor | float) -> None:
    """Move each of `target`'s weights the fraction `rate` of the way to `source`'s."""
    for old, new in zip(target.parameters(), source.parameters(), strict=True):
        old.add_(rate * (new - old))
