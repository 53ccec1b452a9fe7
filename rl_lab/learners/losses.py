"""Losses that several learners share."""

import torch
from torch import Tensor

SHARPNESS = 2.84
"""Of a logistic bell that is most like a Gaussian of 0.6 bins."""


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


def histogram_loss(logits: Tensor, bins: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy of (critics, rows, bins) with a bell around each row's target (Imani and White, 2018).

    The bell is logistic, and about a bin wide. It is kept inside the bins, or its mean would be drawn in.
    """
    width = bins[1] - bins[0]
    offset = (bins - target.clamp(bins[0] + 1.5 * width, bins[-1] - 1.5 * width)[:, None]) / width
    mass = torch.sigmoid(SHARPNESS * (offset + 0.5)) - torch.sigmoid(SHARPNESS * (offset - 0.5))
    losses = -(mass * logits.log_softmax(-1)).sum(-1) / mass.sum(-1)
    return (weight * losses).mean(-1).sum()
