"""Keeping a policy near a log's actions, as TD3+BC does (Fujimoto and Gu, 2021), but for any log."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rl_lab.core.optim import scalar

CLONING_UPDATES = 300
"""Without a given weight, the policy is only cloned at first, to see how well the log is predicted."""
LEAST_DISTANCE, FREE_DISTANCE = 0.02, 0.45
"""Mean distances from logged actions. No policy comes within 0.5 of uniformly random ones."""
STIFFNESS = 4.0
"""So that the weight is 86 at the least distance, and 1 at 0.36."""


class LogAnchor(nn.Module):
    """A term of the policy's loss: logged actions pull it `weight` times as hard as the critic does.

    The less a log's actions vary in a state, the less it teaches the critic about other actions. So a weight
    of None is large for a log that the policy can predict, such as an expert's, and 0 for a random one.
    """

    def __init__(self, weight: float | None, batch_size: int) -> None:
        super().__init__()
        self.weight = None if weight is None else scalar(weight)
        self.only_cloning = scalar(1)
        self.shares = nn.Buffer(torch.zeros(batch_size), persistent=False)
        """Each row's part in the term. Only logged rows have one."""

    def follow(self, updates: int) -> None:
        self.only_cloning.fill_(updates < CLONING_UPDATES)

    def mark(self, parts: Sequence[tuple[bool, int]]) -> None:
        """For each part of the coming batches, whether it is from the log, and its number of rows."""
        logged = torch.cat([torch.full((rows,), float(is_logged)) for is_logged, rows in parts])
        self.shares.copy_(logged / logged.sum().clamp(min=1))

    def added_to(
        self, loss: Tensor, value: Tensor, action: Tensor, error: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The policy's `loss` with this term, and the term's metrics.

        value: The critic's, at the policy's `action`.
        error: The policy's action without noise, less the batch's.
        """
        [slope] = torch.autograd.grad(value.sum(), action, retain_graph=True)
        distance = (self.shares * error.abs().mean(-1)).sum()
        weight = self._weight_at(distance.detach()) if self.weight is None else self.weight
        # In units of the critic's slope, the weight does not depend on the rewards' scale.
        term = slope.abs().sum(-1).mean() * distance
        # A mean and not a sum: Adam would long remember large gradients, and take short steps after them.
        mixed = (loss + weight * term) / (1 + weight)
        return mixed, {"imitation_loss": distance, "cloning_weight": weight.clone()}

    def _weight_at(self, distance: Tensor) -> Tensor:
        distance = (distance * (1 - self.only_cloning)).clamp(LEAST_DISTANCE, FREE_DISTANCE)
        return STIFFNESS * (FREE_DISTANCE - distance) / distance
