"""Critics: estimates of the return."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from rl_lab.core.errors import UserError
from rl_lab.core.specs import Spec
from rl_lab.models.encoders import AnyEncoder
from rl_lab.models.mlp import Hidden, Network

Members = Annotated[int, Field(ge=1, le=256)]
BINS = 48
MARGIN = 1.2
"""The bins reach this far beyond the largest return, for the entropy's part and for a policy that gains."""


class QCritic(Network):
    """Action values, shaped (members, batch).

    members: How many Q networks; they are evaluated as one batched product. 2 is "twin Q".
    quantiles: Above 1, each network estimates that many quantiles of the return, whose mean is the value.
        Only SAC trains them apart.
    bins: Each network gives a softmax over so many values, whose mean is its own. They are spread evenly
        about 0, and grow with the largest return in replay. `auto` is 48, unless there are quantiles.
    """

    config_key = "model.critic"

    def __init__(
        self,
        spec: Spec,
        encoder: AnyEncoder,
        *,
        members: Members = 2,
        quantiles: Members = 1,
        bins: Annotated[int, Field(ge=16, le=1024)] | Literal["auto"] | None = None,
        **network: Any,
    ) -> None:
        if bins == "auto":
            bins = BINS if quantiles == 1 else None
        if bins and quantiles > 1:
            raise UserError(f"model.critic.bins={bins} contradicts quantiles={quantiles}. Set bins=null.")
        super().__init__(encoder.critic_size + spec.action_size, bins or quantiles, members, **network)
        self.encoder = encoder
        self.value_bins = nn.Buffer(torch.linspace(-MARGIN, MARGIN, bins), persistent=False) if bins else None
        self.value_scale = nn.Buffer(torch.tensor(1e-6)) if bins else None
        """What `value_bins` are multiples of. The agent raises it."""

    def forward(self, observation: Tensor, action: Tensor, members: int | None = None) -> Tensor:
        """With `members`, only the first so many are evaluated."""
        return self.quantiles(observation, action, members).mean(-1)

    def quantiles(self, observation: Tensor, action: Tensor, members: int | None = None) -> Tensor:
        """Shaped (members, batch, quantiles), lowest first. With bins, there is only their mean."""
        outputs = self.logits(observation, action, members)
        return outputs if self.value_bins is None else self.expectation(outputs)[..., None]

    def logits(self, observation: Tensor, action: Tensor, members: int | None = None) -> Tensor:
        return self.mlp(torch.cat([self.encoder.for_critic(observation), action], -1), members)

    def expectation(self, logits: Tensor) -> Tensor:
        assert self.value_bins is not None and self.value_scale is not None
        return (logits.softmax(-1) * self.value_bins).sum(-1) * self.value_scale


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
