"""The part of an agent that is deployed."""

from torch import Tensor, nn

from rl_lab.data.normalizer import Normalizer
from rl_lab.models.distributions import Distribution


class Actor(nn.Module):
    """A policy together with the normaliser that it was trained behind."""

    def __init__(self, normalizer: Normalizer, policy: nn.Module) -> None:
        super().__init__()
        self.normalizer = normalizer
        self.policy = policy

    def forward(self, observation: Tensor) -> Distribution:
        return self.policy(self.normalizer(observation))
