"""Proximal policy optimisation (Schulman et al., 2017)."""

import torch
from torch import Tensor, nn

from rl_lab.core.errors import UserError
from rl_lab.core.optim import OPTIMIZERS, OptimizerName, scalar
from rl_lab.core.seeding import Noise
from rl_lab.core.settings import NonNegative, Positive
from rl_lab.core.specs import RolloutBatch, Spec
from rl_lab.learners.base import Learner, require, unshared
from rl_lab.models.critics import ValueCritic
from rl_lab.models.policies import DeterministicPolicy, GreedyPolicy


class PPO(Learner):
    """PPO with the clipped objective.

    lr: The learning rate.
    optimizer: `soap` learns more from a rollout than `adam`, and takes longer over each update.
    clip: How far the probability ratio may leave 1 before its gradient stops.
    value_weight: Weight of the critic's squared error.
    entropy_weight: Weight of the entropy bonus.
    max_grad_norm: Limit on the gradient norm.
    """

    def __init__(
        self,
        spec: Spec,
        policy: nn.Module,
        critic: nn.Module,
        noise: Noise,
        *,
        lr: Positive = 3e-4,
        optimizer: OptimizerName = "adam",
        clip: Positive = 0.2,
        value_weight: NonNegative = 0.5,
        entropy_weight: NonNegative = 0.0,
        max_grad_norm: Positive | None = 0.5,
    ) -> None:
        super().__init__()
        if isinstance(policy, DeterministicPolicy | GreedyPolicy):
            raise UserError(
                "PPO needs a policy that samples. Use model/policy=gaussian, tanh or categorical."
            )
        self.policy = policy
        self.critic = require(critic, ValueCritic, "PPO", "model/critic=value")
        trained = [*unshared(policy, critic), *critic.named_parameters("critic")]
        make_optimizer = OPTIMIZERS[optimizer]
        self.optimizer = make_optimizer(trained, lr, max_grad_norm=max_grad_norm, epsilon=1e-5)
        self.noise = noise
        self.clip = scalar(clip)
        self.value_weight = scalar(value_weight)
        self.entropy_weight = scalar(entropy_weight)

    def update(self, batch: RolloutBatch) -> dict[str, Tensor]:
        advantage = batch.advantage
        if len(advantage) > 1:  # A single row has no spread.
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        distribution = self.policy(batch.observation)
        log_ratio = distribution.log_prob(batch.latent) - batch.log_prob
        ratio = log_ratio.exp()
        actor_loss = -torch.minimum(
            ratio * advantage, ratio.clamp(1 - self.clip, 1 + self.clip) * advantage
        ).mean()
        critic_loss = (self.critic(batch.observation) - batch.value_target).square().mean()
        entropy = distribution.entropy(self.noise).mean()
        loss = actor_loss + self.value_weight * critic_loss - self.entropy_weight * entropy
        self.optimizer.minimize(loss)
        return {
            "actor_loss": actor_loss,
            "critic_loss": critic_loss,
            "entropy": entropy,
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > self.clip).float().mean(),
        }

    def imitate(self, batch: RolloutBatch) -> dict[str, Tensor]:
        """The critic learns as usual, while the policy is fitted to the actions in `batch.latent`."""
        imitation_loss = (self.policy(batch.observation).mean - batch.latent).square().sum(-1).mean()
        critic_loss = (self.critic(batch.observation) - batch.value_target).square().mean()
        self.optimizer.minimize(imitation_loss + self.value_weight * critic_loss)
        return {"imitation_loss": imitation_loss, "critic_loss": critic_loss}
