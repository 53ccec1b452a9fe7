"""Soft actor-critic (Haarnoja et al., 2018)."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from rl_lab.core.errors import UserError
from rl_lab.core.optim import OPTIMIZERS, OptimizerName, frozen_copy, polyak_update, scalar
from rl_lab.core.schedules import FractionSchedule, value_at
from rl_lab.core.seeding import Noise
from rl_lab.core.settings import Count, Positive
from rl_lab.core.specs import Batch, Spec
from rl_lab.learners.base import Learner, Rate, require, require_continuous, unshared
from rl_lab.learners.losses import histogram_loss, quantile_loss, td_loss
from rl_lab.models.critics import QCritic
from rl_lab.models.modes import mode
from rl_lab.models.policies import DeterministicPolicy

FIRST_TEMPERATURE, FIRST_RELATIVE_TEMPERATURE = 0.2, 0.002


class SAC(Learner):
    """Soft actor-critic.

    optimizer: `soap` learns more from an update than `adam`, and takes about 40% longer over it.
    actor_lr: The learning rate for the policy and the temperature.
    critic_lr: The learning rate for the critic.
    tau: How far the target critic moves at each critic update.
    policy_delay: Critic updates for each policy update.
    temperature: The weight of entropy; where tuned, its first value. With a critic that has bins, `auto`
        begins at 0.002 of the largest return, and grows with that; otherwise it is 0.2.
    tune_temperature: Steer the temperature so that the policy's entropy meets `target_entropy`.
    target_entropy: `auto` is minus the number of action dimensions, or lower where a fixed standard
        deviation could not reach that.
    entropy_per_action: What `target_entropy=auto` takes for each dimension, in place of -1.
    pessimism: Where between the mean of the Q networks (0) and their minimum (1) a value is taken; a
        number or a ramp.
    quantile_threshold: With a quantile critic, the error beyond which the loss is linear. Where it is small
        beside the values, outcomes as rare as a fall hardly count.
    """

    takes_anchor = True
    temperature_unit: Tensor | None

    def __init__(
        self,
        spec: Spec,
        policy: nn.Module,
        critic: nn.Module,
        noise: Noise,
        *,
        optimizer: OptimizerName = "adam",
        actor_lr: Positive = 3e-4,
        critic_lr: Positive = 3e-4,
        tau: Rate = 0.005,
        policy_delay: Count = 1,
        temperature: Positive | Literal["auto"] = 1.0,
        tune_temperature: bool = True,
        target_entropy: float | Literal["auto"] = "auto",
        entropy_per_action: float = -1.0,
        pessimism: FractionSchedule = 1.0,
        quantile_threshold: Positive = 1.0,
    ) -> None:
        super().__init__()
        require_continuous(spec, "SAC")
        if isinstance(policy, DeterministicPolicy):
            raise UserError("SAC needs a policy that samples. Use model/policy=tanh, or algorithm=td3.")
        self.policy = policy
        self.critic = require(critic, QCritic, "SAC", "model/critic=q")
        self.target_critic = frozen_copy(self.critic)
        # Assigning would register it only on the CPU: a tensor moved to a GPU is no longer an nn.Buffer.
        self.register_buffer("temperature_unit", self.critic.value_scale if temperature == "auto" else None)
        if temperature == "auto":
            temperature = FIRST_TEMPERATURE if self.temperature_unit is None else FIRST_RELATIVE_TEMPERATURE
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)), tune_temperature)
        tuned = [("log_temperature", self.log_temperature)] if tune_temperature else []
        make_optimizer = OPTIMIZERS[optimizer]
        self.actor_optimizer = make_optimizer([*unshared(policy, critic), *tuned], actor_lr)
        self.critic_optimizer = make_optimizer(critic.named_parameters(), critic_lr)
        self.noise = noise
        self.policy_delay = policy_delay
        self.tau = scalar(tau)
        self._pessimism = pessimism
        self.pessimism = scalar(value_at(pessimism, 0))
        self.quantile_threshold = scalar(quantile_threshold)
        if target_entropy == "auto":
            target_entropy = min(entropy_per_action, _reachable_entropy(policy)) * spec.action_size
        self.target_entropy = scalar(target_entropy)

    def follow_ramps(self, step: int) -> None:
        super().follow_ramps(step)
        self.pessimism.fill_(value_at(self._pessimism, step))

    def update_critic(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad(), mode(self.policy, training=False):
            action, log_prob = self.policy(batch.next_observation).sample(self.noise)
            value = self._pessimistic_value(self.target_critic.quantiles(batch.next_observation, action))
            soft_value = value - self._temperature() * log_prob[:, None]
            target = batch.reward[:, None] + batch.discount[:, None] * soft_value
        values, loss = self._critic_loss(batch, target)
        error = values.mean(-1) - target.mean(-1)
        self.critic_optimizer.minimize(loss)
        polyak_update(self.target_critic, self.critic, self.tau)
        return {"critic_loss": loss, "q_mean": values.mean(), "td_error": error.abs().mean(0)}

    def _critic_loss(self, batch: Batch, target: Tensor) -> tuple[Tensor, Tensor]:
        """The critic's quantiles, and their loss."""
        critic = self.critic
        if critic.value_bins is not None and critic.value_scale is not None:
            logits = critic.logits(batch.observation, batch.action)
            loss = histogram_loss(logits, critic.value_bins, target[:, 0] / critic.value_scale, batch.weight)
            return critic.expectation(logits.detach())[..., None], loss
        values = critic.quantiles(batch.observation, batch.action)
        if values.shape[-1] == 1:
            return values, td_loss(values.mean(-1) - target.mean(-1), batch.weight)
        return values, quantile_loss(values, target, batch.weight, self.quantile_threshold)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        metrics = self.update_critic(batch)
        temperature = self._temperature()
        distribution = self.policy(batch.observation)
        action, log_prob = distribution.sample(self.noise)
        with mode(self.critic, training=False):
            value = self._pessimistic_value(self.critic(batch.observation, action))
        loss = (temperature * log_prob - value).mean()
        if self.anchor:
            loss, cloning = self.anchor.added_to(loss, value, action, distribution.mode - batch.action)
            metrics |= cloning
        entropy = -log_prob.detach().mean()
        # The scale can leap, and Adam would take a leap in the gradients for a reason to take long steps.
        steady = loss if self.critic.value_scale is None else loss / self.critic.value_scale
        temperature_loss = self.log_temperature * (entropy - self.target_entropy)
        self.actor_optimizer.minimize(steady + temperature_loss)
        return metrics | {"actor_loss": loss, "ent_coef": temperature, "entropy": entropy}

    def _temperature(self) -> Tensor:
        temperature = self.log_temperature.detach().exp()
        return temperature if self.temperature_unit is None else temperature * self.temperature_unit

    def _pessimistic_value(self, values: Tensor) -> Tensor:
        return values.mean(0).lerp(values.amin(0), self.pessimism)


def _reachable_entropy(policy: nn.Module) -> float:
    """The highest target for a dimension. Beyond reach, the temperature would grow without end."""
    fixed_std = getattr(policy, "fixed_std", None)
    if fixed_std is None:
        return math.inf
    std = float(fixed_std)
    # A wide Gaussian loses entropy to tanh: about twice its mean size, less log 4.
    return 0.5 * math.log(2 * math.pi * math.e * std**2) - max(1.0, 1.6 * std)
