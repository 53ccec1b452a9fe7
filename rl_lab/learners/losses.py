"""Losses that several learners share."""

import torch
from torch import Tensor


def td_loss(error: Tensor, weight: Tensor, huber_threshold: Tensor | None = None) -> Tensor:
    """Half the squared error, or the Huber loss: weighted, averaged over rows, summed over critics."""
    if huber_threshold is None:
        losses = 0.5 * error.square()
    else:
        size = error.abs()
        losses = torch.where(
            size <= huber_threshold, 0.5 * error.square(), huber_threshold * (size - 0.5 * huber_threshold)
        )
    return (weight * losses).mean(-1).sum()
