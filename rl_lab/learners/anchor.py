"""Keeping a policy near a log's actions, as TD3+BC does (Fujimoto and Gu, 2021), but for any log."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rl_lab.core.optim import scalar

RANDOM_LOG_WEIGHT = 1.25
RANDOM_DISTANCE, LEAST_DISTANCE = 0.5, 0.01
"""The mean distance of uniformly random actions from the middle, and the least that sets a weight."""
TINY = 1e-12


class LogAnchor(nn.Module):
    """On a logged row, the logged action pulls the policy's `weight` times as hard as the critic does.

    Neither pull grows with distance, as in quantile regression. So at a weight of 1.25 an action stays
    between the 10th and the 90th percentile of those logged in such a state, which leaves a random log most
    of its range. The less a log's actions vary in a state, the less it teaches the critic about them. So a
    weight of None starts from 1.25, and grows as the policy comes close to them.
    """

    def __init__(self, weight: float | None, batch_size: int, offline: bool) -> None:
        super().__init__()
        self.weight = None if weight is None else scalar(weight)
        self.offline = offline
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

    def objective(self, value: Tensor, action: Tensor, mode: Tensor, logged_action: Tensor) -> Tensor:
        """Equal to `value`, the critic's at `action`, but with both pulls for its gradient.

        mode: The policy's action without noise, which is what the log pulls.
        """
        [slope] = torch.autograd.grad(value.sum(), action)
        usual_slope, logged = self.mean(_length(slope)[:, 0]), self.logged[:, None]
        away = mode.detach() - logged_action
        weight = self.weight
        if weight is None:
            distance = self.mean(away.abs().mean(-1)).clamp(LEAST_DISTANCE, RANDOM_DISTANCE)
            weight = RANDOM_LOG_WEIGHT * RANDOM_DISTANCE / distance
        by_critic = torch.where(logged > 0, usual_slope * slope / _length(slope), slope)
        by_log = -logged * weight * usual_slope * away / _length(away)
        return value.detach() + _with_gradient(action, by_critic) + _with_gradient(mode, by_log)


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1, keepdim=True).sqrt() + TINY


def _with_gradient(vectors: Tensor, gradient: Tensor) -> Tensor:
    """A zero for each vector, which has this gradient."""
    return (gradient * (vectors - vectors.detach())).sum(-1)
