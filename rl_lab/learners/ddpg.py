"""DDPG (Lillicrap et al., 2016), with the options that make it TD3 (Fujimoto et al., 2018)."""

import torch
from torch import Tensor, nn

from rl_lab.core.optim import Adam, frozen_copy, polyak_update, scalar
from rl_lab.core.seeding import Noise
from rl_lab.core.settings import Count, NonNegative, Positive
from rl_lab.core.specs import Batch, Spec
from rl_lab.learners.base import Learner, Rate, require, require_continuous, unshared
from rl_lab.learners.losses import td_loss
from rl_lab.models.critics import QCritic
from rl_lab.models.modes import mode


class DDPG(Learner):
    """Deep deterministic policy gradient. For twin Q, set `model.critic.members=2`.

    actor_lr: Adam's learning rate for the policy.
    critic_lr: Adam's learning rate for the critic.
    tau: How far the target networks move at each policy update.
    policy_delay: Critic updates for each policy update.
    target_noise: Standard deviation of the noise that smooths target actions, which lie in [-1, 1].
    target_noise_clip: Limit on that noise.
    huber_threshold: The TD error beyond which the loss is linear; null for a squared loss.
    l2: Penalty on the squared weights, biases aside.
    max_grad_norm: Limit on each network's gradient norm.
    """

    takes_anchor = True

    def __init__(
        self,
        spec: Spec,
        policy: nn.Module,
        critic: nn.Module,
        noise: Noise,
        *,
        actor_lr: Positive = 1e-3,
        critic_lr: Positive = 1e-3,
        tau: Rate = 0.005,
        policy_delay: Count = 1,
        target_noise: NonNegative = 0.0,
        target_noise_clip: NonNegative = 0.5,
        huber_threshold: Positive | None = None,
        l2: NonNegative = 0.0,
        max_grad_norm: Positive | None = None,
    ) -> None:
        super().__init__()
        require_continuous(spec, "DDPG")
        self.online = nn.ModuleDict(
            {"policy": policy, "critic": require(critic, QCritic, "DDPG", "model/critic=q")}
        )
        self.target = frozen_copy(self.online)
        self.actor_optimizer = Adam(unshared(policy, critic), actor_lr, max_grad_norm=max_grad_norm, l2=l2)
        self.critic_optimizer = Adam(critic.named_parameters(), critic_lr, max_grad_norm=max_grad_norm, l2=l2)
        self.noise = noise
        self.policy_delay = policy_delay
        self.tau = scalar(tau)
        self.target_noise = scalar(target_noise) if target_noise else None
        self.target_noise_clip = scalar(target_noise_clip)
        self.huber_threshold = None if huber_threshold is None else scalar(huber_threshold)
        self.low = nn.Buffer(torch.tensor(spec.action_low), persistent=False)
        self.high = nn.Buffer(torch.tensor(spec.action_high), persistent=False)

    def update_critic(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            action = self.target["policy"](batch.next_observation).mode
            if self.target_noise is not None:
                noise = self.target_noise * self.noise.normal(action.shape)
                noise = noise.clamp(-self.target_noise_clip, self.target_noise_clip)
                action = (action + noise).clamp(self.low, self.high)
            next_value = self.target["critic"](batch.next_observation, action).amin(0)
            target = batch.reward + batch.discount * next_value
        values = self.online["critic"](batch.observation, batch.action)
        loss = td_loss(values - target, batch.weight, self.huber_threshold)
        self.critic_optimizer.minimize(loss)
        return {"critic_loss": loss, "q_mean": values.mean(), "td_error": (values - target).abs().mean(0)}

    def update(self, batch: Batch) -> dict[str, Tensor]:
        metrics = self.update_critic(batch)
        action = self.online["policy"](batch.observation).mode
        with mode(self.online["critic"], training=False):
            value = self.online["critic"](batch.observation, action, members=1)
        loss = -value.mean()
        if self.anchor:
            loss, cloning = self.anchor.added_to(loss, value, action, action - batch.action)
            metrics |= cloning
        self.actor_optimizer.minimize(loss)
        polyak_update(self.target, self.online, self.tau)
        return metrics | {"actor_loss": loss}
