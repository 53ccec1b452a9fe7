"""Behaviour cloning (Pomerleau, 1989)."""

from torch import Tensor, nn

from rl_lab.core.errors import UserError
from rl_lab.core.optim import Adam
from rl_lab.core.seeding import Noise
from rl_lab.core.settings import Positive
from rl_lab.core.specs import Spec
from rl_lab.learners.base import Learner
from rl_lab.learners.distillation import LabelledBatch
from rl_lab.models.distributions import Normal
from rl_lab.models.policies import GreedyPolicy

EXPLORING_STD = 0.2
"""What a Gaussian policy's deviation is fitted to, for a run that starts from this one to explore with."""


class BehaviourCloning(Learner):
    """Fits the policy to logged actions: by absolute error, or by cross-entropy where they are discrete.

    Where a demonstrator went now left and now right, the absolute error picks one, and not the middle.

    lr: Adam's learning rate.
    """

    def __init__(
        self, spec: Spec, policy: nn.Module, critic: None, noise: Noise, *, lr: Positive = 3e-3
    ) -> None:
        super().__init__()
        if critic is not None:
            raise UserError("model.critic: algorithm=bc has no critic. Remove it.")
        if isinstance(policy, GreedyPolicy):
            raise UserError("algorithm=bc learns no values to be greedy about. Use model/policy=categorical.")
        self.policy, self.discrete = policy, bool(spec.choices or spec.categories)
        self.optimizer = Adam(policy.named_parameters(), lr)

    def update(self, batch: LabelledBatch) -> dict[str, Tensor]:
        distribution = self.policy(batch.observation)
        if self.discrete:
            loss = -distribution.log_prob(batch.action).mean()
        else:
            # Before the clip, which would hide an action beyond its bound from the gradient.
            action = distribution.mean if type(distribution) is Normal else distribution.mode
            loss = (action - batch.action).abs().mean()
        if isinstance(distribution, Normal):
            self.optimizer.minimize(loss + (distribution.std - EXPLORING_STD).square().mean())
        else:
            self.optimizer.minimize(loss)
        return {"imitation_loss": loss}
