"""Running standardisation."""

import torch
from torch import Tensor, nn

CLIP = 10.0
CONSTANT = 1e-6
"""A channel whose standard deviation is below this has not been seen to vary, and is not scaled up."""


class Normalizer(nn.Module):
    """Standardises with the mean and variance of all that `update` has seen. Before that, does nothing."""

    def __init__(self, size: int, enabled: bool = True, pixels: Tensor | None = None) -> None:
        """`pixels` marks channels that are only centred: a scale for each would not move with a shift."""
        super().__init__()
        self.pixels = None if pixels is None else nn.Buffer(pixels, persistent=False)
        self.enabled = enabled
        self.count = nn.Buffer(torch.zeros(size, dtype=torch.float64))  # `init` may add channels.
        self.moments = nn.Buffer(torch.zeros(2, size, dtype=torch.float64))
        self.mean = nn.Buffer(torch.zeros(size))
        self.std = nn.Buffer(torch.ones(size))
        self.scale = nn.Buffer(torch.ones(size))

    def update(self, rows: Tensor) -> None:
        if not self.enabled or not len(rows):
            return
        rows = rows.double()
        mean, variance = self.moments
        self.count.add_(len(rows))
        share, shift = len(rows) / self.count, rows.mean(0) - mean
        variance += share * (rows.var(0, correction=0) - variance) + share * (1 - share) * shift.square()
        mean += share * shift
        self.mean.copy_(mean)
        self.std.copy_(variance.sqrt())
        self.scale.copy_(torch.where(self.std < CONSTANT, 1, 1 / self.std))

    def forward(self, x: Tensor) -> Tensor:
        """`x` may hold only the first channels, as the policy's own observation does."""
        if not self.enabled:
            return x
        size = x.shape[-1]
        centred = x - self.mean[:size]
        standardised = (centred * self.scale[:size]).clamp(-CLIP, CLIP)
        return standardised if self.pixels is None else torch.where(self.pixels[:size], centred, standardised)

    def restore(self, standardised: Tensor) -> Tensor:
        return self.mean + standardised * self.std
