"""DQN (Mnih et al., 2015), with double Q-learning (van Hasselt et al., 2016)."""

import torch
from torch import Tensor, nn

from rl_lab.core.optim import Adam, frozen_copy, polyak_update, scalar
from rl_lab.core.seeding import Noise
from rl_lab.core.settings import Count, Positive
from rl_lab.core.specs import Batch, Spec
from rl_lab.learners.base import Learner, Rate, require
from rl_lab.learners.losses import td_loss
from rl_lab.models.distributions import one_hot
from rl_lab.models.modes import mode
from rl_lab.models.policies import GreedyPolicy


class DQN(Learner):
    """Deep Q-learning. Dueling is `model.policy.dueling`.

    lr: Adam's learning rate.
    double: The online network picks the next action, and the target network values it.
    target_every: Updates between moves of the target network.
    tau: How far it then moves; 1 is a copy.
    huber_threshold: The TD error beyond which the loss is linear; null for a squared loss. A linear
        loss all but ignores rare terminations, and DQN then keeps forgetting how to avoid them.
    max_grad_norm: Limit on the gradient norm.
    """

    def __init__(
        self,
        spec: Spec,
        policy: nn.Module,
        critic: None,
        noise: Noise,
        *,
        lr: Positive = 1e-3,
        double: bool = True,
        target_every: Count = 100,
        tau: Rate = 1.0,
        huber_threshold: Positive | None = None,
        max_grad_norm: Positive | None = 10.0,
    ) -> None:
        super().__init__()
        self.online = require(policy, GreedyPolicy, "DQN", "model/policy=greedy")
        require(critic, type(None), "DQN", "model/critic=policy")
        self.target = frozen_copy(self.online)
        self.optimizer = Adam(policy.named_parameters(), lr, max_grad_norm=max_grad_norm)
        self.choices = spec.choices
        self.double_q = double
        self.target_every = scalar(target_every)
        self.since_target = nn.Buffer(torch.zeros(()))
        self.tau = scalar(tau)
        self.huber_threshold = None if huber_threshold is None else scalar(huber_threshold)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad(), mode(self.online, training=False):
            next_values = self.target.values(batch.next_observation)
            if self.double_q:
                next_value = self._value_of(self.online(batch.next_observation).mode, next_values)
            else:
                next_value = next_values.amax(-1)
            target = batch.reward + batch.discount * next_value
        value = self._value_of(batch.action, self.online.values(batch.observation))
        loss = td_loss(value - target, batch.weight, self.huber_threshold)
        self.optimizer.minimize(loss)
        self.since_target.copy_((self.since_target + 1) % self.target_every)
        polyak_update(self.target, self.online, torch.where(self.since_target == 0, self.tau, 0))
        return {"critic_loss": loss, "q_mean": value.mean(), "td_error": (value - target).abs()}

    def _value_of(self, action: Tensor, values: Tensor) -> Tensor:
        return (values * one_hot(action, self.choices)).sum(-1)
