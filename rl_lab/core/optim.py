"""Optimisation written in tensor operations alone, so that it compiles with the update around it."""

import copy
import math
from collections.abc import Iterable
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


def scalar(value: float) -> Tensor:
    """A setting held as an input of the graph, so that another value needs no new compilation."""
    return nn.Buffer(torch.tensor(float(value)), persistent=False)


class Adam(nn.Module):
    """Adam, with optional clipping of the gradients' joint norm and an L2 penalty that spares biases."""

    square_rate = 0.001
    """How far the mean of a gradient's square moves at each step."""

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
        self.decays = nn.Buffer(torch.tensor([0.9, 1 - self.square_rate]), persistent=False)
        self.remaining = nn.Buffer(torch.ones(2))
        """Each decay to the power of the steps made: the share of a moment that is still its initial zero."""
        self.unclipped_square = nn.Buffer(torch.zeros(()))
        """Under clipping, the running mean of the gradient's squared norm."""
        for index, parameter in enumerate(self.trained):
            self.register_buffer(f"mean_{index}", torch.zeros_like(parameter))
            self.register_buffer(f"square_{index}", torch.zeros_like(parameter))

    def minimize(self, loss: Tensor) -> None:
        """One step down `loss`, for this optimiser's parameters alone."""
        with torch.autocast(loss.device.type, enabled=False):
            gradients = list(torch.autograd.grad(loss, self.trained, materialize_grads=True))
            with torch.no_grad():
                self._step(self._regularised(gradients))

    def gradient_norm(self) -> float | None:
        """The root mean square over recent steps, before clipping. The moments hold it at no cost."""
        seen = 1 - self.remaining[1].item()
        if self.max_grad_norm is None:
            squares = sum(
                self.get_buffer(f"square_{index}").sum().item() for index in range(len(self.trained))
            )
        else:
            squares = self.unclipped_square.item()
        return math.sqrt(squares / seen) if seen else None

    def _regularised(self, gradients: list[Tensor]) -> list[Tensor]:
        if self.l2 is not None:
            gradients = [
                gradient + self.l2 * parameter if penalised else gradient
                for gradient, parameter, penalised in zip(
                    gradients, self.trained, self.penalised, strict=True
                )
            ]
        if self.max_grad_norm is not None:
            square = torch.stack([gradient.square().sum() for gradient in gradients]).sum()
            self.unclipped_square.mul_(1 - self.square_rate).add_(square, alpha=self.square_rate)
            shrink = (self.max_grad_norm / (square.sqrt() + 1e-6)).clamp(max=1)
            gradients = [gradient * shrink for gradient in gradients]
        return gradients

    def _step(self, gradients: list[Tensor]) -> None:
        self.remaining.mul_(self.decays)
        correction = (1 - self.remaining[1]).sqrt()
        rate = self.lr * self.lr_scale * correction / (1 - self.remaining[0])
        epsilon = self.epsilon * correction
        for index, (parameter, gradient) in enumerate(zip(self.trained, gradients, strict=True)):
            parameter.sub_(self._change(index, gradient, rate, epsilon))

    def _change(self, index: int, gradient: Tensor, rate: Tensor, epsilon: Tensor) -> Tensor:
        mean, square = getattr(self, f"mean_{index}"), getattr(self, f"square_{index}")
        mean.mul_(0.9).add_(gradient, alpha=0.1)
        square.mul_(1 - self.square_rate).add_(gradient * gradient, alpha=self.square_rate)
        return rate * mean / (square.sqrt() + epsilon)


class Soap(Adam):
    """Adam along the principal axes of each weight matrix's gradients: one-sided SOAP (Vyas et al., 2024).

    A layer's inputs are strongly correlated, and Adam is slow to learn from what varies little among them,
    such as an action given its state. Weights decay apart from the gradient, as in AdamW.
    """

    square_rate = 0.01
    weight_decay = 0.05
    max_inputs = 256
    """A layer with more is left to Adam: turning its gradient would cost more than finding it."""

    def __init__(self, parameters: Iterable[tuple[str, Tensor]], lr: float, **settings: Any) -> None:
        super().__init__(parameters, lr, **settings)
        self.turned = [
            index
            for index, weight in enumerate(self.trained)
            if self.penalised[index] and weight.dim() in (2, 3) and weight.shape[-2] <= self.max_inputs
        ]
        for index in self.turned:
            *members, inputs, _ = (weight := self.trained[index]).shape
            axes = torch.eye(inputs, device=weight.device).repeat(*members, 1, 1)
            self.register_buffer(f"axes_{index}", axes)
            self.register_buffer(f"scatter_{index}", torch.zeros_like(axes))

    def _change(self, index: int, gradient: Tensor, rate: Tensor, epsilon: Tensor) -> Tensor:
        if index not in self.turned:
            change = super()._change(index, gradient, rate, epsilon)
        else:
            axes = getattr(self, f"axes_{index}")
            gradient = axes.mT @ gradient
            getattr(self, f"scatter_{index}").mul_(1 - self.square_rate).add_(gradient @ gradient.mT)
            change = axes @ super()._change(index, gradient, rate, epsilon)
        if not self.penalised[index]:
            return change
        return change + self.weight_decay * self.lr * self.lr_scale * self.trained[index]

    def realign(self) -> None:
        """Turn the axes to those of the recent gradients, and the moments with them. Not for a graph."""
        for index in self.turned:
            axes, scatter, mean, square = (
                getattr(self, f"{name}_{index}") for name in ("axes", "scatter", "mean", "square")
            )
            variances, turn = torch.linalg.eigh(scatter.double().nan_to_num())
            turn = turn.float()
            axes.copy_(axes @ turn)
            scatter.copy_(torch.diag_embed(variances))
            mean.copy_(turn.mT @ mean)
            square.copy_(turn.square().mT @ square)


OptimizerName = Literal["adam", "soap"]
OPTIMIZERS: dict[OptimizerName, type[Adam]] = {"adam": Adam, "soap": Soap}


def frozen_copy(module: M) -> M:
    """A target network: the same weights, and no gradients."""
    return copy.deepcopy(module).requires_grad_(False)


@torch.no_grad()
def polyak_update(target: nn.Module, source: nn.Module, rate: Tensor | float) -> None:
    """Move `target`'s weights and batch-norm statistics the fraction `rate` of the way to `source`'s."""
    for old, new in zip(target.parameters(), source.parameters(), strict=True):
        old.add_(rate * (new - old))
    for mine, theirs in zip(target.buffers(), source.buffers(), strict=True):
        if mine.is_floating_point() and mine is not theirs:
            # An infinite bound minus itself would be NaN.
            mine.add_(torch.where(mine == theirs, 0, rate * (theirs - mine)))
