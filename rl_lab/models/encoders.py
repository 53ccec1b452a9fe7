"""What stands between a normalised observation and the networks."""

from typing import Any

import torch
from torch import Tensor, nn

from rl_lab.core.settings import Count
from rl_lab.core.specs import Spec
from rl_lab.models.conv import ConvEncoder
from rl_lab.models.mlp import Network


class Encoder(nn.Module):
    """No preprocessing: the policy gets its own channels, and critics get all of them."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.visible = self.policy_size = spec.policy_size
        self.critic_size = spec.observation_size

    def for_policy(self, observation: Tensor) -> Tensor:
        return observation[..., : self.visible]

    def for_critic(self, observation: Tensor) -> Tensor:
        return observation


class SharedEncoder(Network):
    """A state preprocessor that the policy and the critic share. The critic's loss trains it.

    features: Size of its output.
    """

    config_key = "model.preprocessor"

    def __init__(self, spec: Spec, *, features: Count = 256, **network: Any) -> None:
        super().__init__(spec.policy_size, features, **network)
        self.visible = spec.policy_size
        self.policy_size = features
        self.critic_size = features + spec.observation_size - spec.policy_size

    def for_policy(self, observation: Tensor) -> Tensor:
        return torch.tanh(self.mlp(observation[..., : self.visible]))

    def for_critic(self, observation: Tensor) -> Tensor:
        return torch.cat([self.for_policy(observation), observation[..., self.visible :]], -1)


AnyEncoder = Encoder | SharedEncoder | ConvEncoder
