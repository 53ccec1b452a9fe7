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


def quantile_loss(quantiles: Tensor, samples: Tensor, weight: Tensor, huber_threshold: Tensor) -> Tensor:
    """The quantile Huber loss (Dabney et al., 2018) of (critics, rows, quantiles) against (rows, samples)."""
    count = quantiles.shape[-1]
    levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
    error = quantiles[:, :, None] - samples[..., None]
    slope = error.detach().clamp(-huber_threshold, huber_threshold)
    asymmetry = torch.where(error > 0, 1 - levels, levels)
    # The Huber loss, written so that its gradient is `slope` with no further work.
    losses = asymmetry * slope * (error - 0.5 * slope)
    return (weight * losses.mean(2).mean(-1)).mean(-1).sum()
