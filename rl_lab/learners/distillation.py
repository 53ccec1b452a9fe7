"""Policy distillation (Rusu et al., 2016)."""

from typing import NamedTuple

from torch import Tensor, nn

from rl_lab.core.optim import Adam
from rl_lab.core.seeding import Noise
from rl_lab.core.settings import Positive
from rl_lab.core.specs import Spec
from rl_lab.learners.base import Learner
from rl_lab.models.distributions import Categorical, Normal
from rl_lab.models.encoders import AnyEncoder
from rl_lab.models.policies import GreedyPolicy


class LabelledBatch(NamedTuple):
    observation: Tensor
    action: Tensor


class Distillation(Learner):
    """Fits the policy to a teacher's actions: by squared error, or by cross-entropy where they are discrete.

    lr: Adam's learning rate.
    """

    def __init__(
        self, spec: Spec, policy: nn.Module, critic: None, noise: Noise, *, lr: Positive = 1e-3
    ) -> None:
        super().__init__()
        self.policy, self.discrete = policy, bool(spec.choices or spec.categories)
        self.optimizer = Adam(policy.named_parameters(), lr)

    def update(self, batch: LabelledBatch) -> dict[str, Tensor]:
        if isinstance(self.policy, GreedyPolicy):
            distribution = Categorical(self.policy.values(batch.observation))
        else:
            distribution = self.policy(batch.observation)
        if self.discrete:
            loss = -distribution.log_prob(batch.action).mean()
        else:
            # Before the clip, which would hide an action beyond its bound from the gradient.
            action = distribution.mean if type(distribution) is Normal else distribution.mode
            loss = (action - batch.action).square().mean()
        self.optimizer.minimize(loss)
        return {"imitation_loss": loss}


def no_critic(spec: Spec, encoder: AnyEncoder) -> None:
    """A student has none."""
