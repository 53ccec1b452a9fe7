"""Keeping a policy near a log's actions, as TD3+BC does (Fujimoto and Gu, 2021), but for any log."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rl_lab.core.optim import scalar

OFFLINE_WEIGHT = 1.25
TINY = 1e-12


class LogAnchor(nn.Module):
    """On a logged row, the logged action pulls the policy's `weight` times as hard as the critic does.

    Neither pull grows with distance, as in quantile regression. So at a weight of 1.25 an action stays
    between the 10th and the 90th percentile of those logged in such a state: on an expert's log that is the
    expert's action, and on a random log most of the range.
    """

    def __init__(self, weight: float, batch_size: int, offline: bool) -> None:
        super().__init__()
        self.weight, self.offline = scalar(weight), offline
        self.logged = nn.Buffer(torch.zeros(batch_size), persistent=False)
        self.shares = nn.Buffer(torch.full((batch_size,), 1 / batch_size), persistent=False)
        """Each row's part in the policy's loss."""

    def mark(self, parts: Sequence[tuple[bool, int]]) -> None:
        """For each part of the coming batches, whether it is from the log, and its number of rows."""
        self.logged.copy_(torch.cat([torch.full((rows,), float(logged)) for logged, rows in parts]))
        # Offline, the others are imagined. They lie among the logged ones, and would outvote them.
        counted = self.logged if self.offline and self.logged.any() else torch.ones_like(self.logged)
        self.shares.copy_(counted / counted.sum())

    def mean(self, values: Tensor) -> Tensor:
        return (self.shares * values).sum()

    def objective(self, value: Tensor, action: Tensor, logged_action: Tensor) -> Tensor:
        """Equal to `value`, the critic's at `action`, but with both pulls for its gradient."""
        [slope] = torch.autograd.grad(value.sum(), action)
        usual_size = self.mean(_length(slope)[:, 0])
        away = action.detach() - logged_action
        anchored = usual_size * (slope / _length(slope) - self.weight * away / _length(away))
        pull = torch.where(self.logged[:, None] > 0, anchored, slope)
        return value.detach() + (pull * (action - action.detach())).sum(-1)


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1, keepdim=True).sqrt() + TINY
