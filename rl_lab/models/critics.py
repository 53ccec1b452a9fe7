"""Critics: estimates of the return."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from rl_lab.core.specs import Spec
from rl_lab.models.encoders import AnyEncoder
from rl_lab.models.mlp import Hidden, Network

Members = Annotated[int, Field(ge=1, le=256)]


class QCritic(Network):
    """Action values, shaped (members, batch).

    members: How many Q networks; they are evaluated as one batched product. 2 is "twin Q".
    quantiles: Above 1, each network estimates that many quantiles of the return, whose mean is the value.
        Only SAC trains them apart.
    """

    config_key = "model.critic"

    def __init__(
        self, spec: Spec, encoder: AnyEncoder, *, members: Members = 2, quantiles: Members = 1, **network: Any
    ) -> None:
        super().__init__(encoder.critic_size + spec.action_size, quantiles, members, **network)
        self.encoder = encoder

    def forward(self, observation: Tensor, action: Tensor, members: int | None = None) -> Tensor:
        """With `members`, only the first so many are evaluated."""
        return self.quantiles(observation, action, members).mean(-1)

    def quantiles(self, observation: Tensor, action: Tensor, members: int | None = None) -> Tensor:
        """Shaped (members, batch, quantiles), lowest first."""
        return self.mlp(torch.cat([self.encoder.for_critic(observation), action], -1), members)


class ValueCritic(Network):
    """State values, shaped (batch,)."""

    config_key = "model.critic"

    def __init__(self, spec: Spec, encoder: AnyEncoder, **network: Any) -> None:
        super().__init__(encoder.critic_size, 1, **network)
        self.encoder = encoder

    def forward(self, observation: Tensor) -> Tensor:
        return self.mlp(self.encoder.for_critic(observation)).squeeze(-1)


def same_as_policy(spec: Spec, encoder: AnyEncoder, *, hidden: Hidden) -> None:
    """No network of its own: the greedy policy is the critic.

    hidden: The default of `model.policy.hidden`.
    """
