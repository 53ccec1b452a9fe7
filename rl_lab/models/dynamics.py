"""A learned model of the environment: one network, or an ensemble of Gaussian ones."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import Spec
from rl_lab.data.normalizer import CLIP, Normalizer
from rl_lab.models.critics import Members
from rl_lab.models.distributions import one_hot
from rl_lab.models.mlp import Hidden, Network

MIN_LOG_VARIANCE, MAX_LOG_VARIANCE = -10.0, 0.5
CERTAINTY_MARGIN = 0.03
"""A predicted probability this near to 0 or 1 is taken for certainty, blurred by regression error."""
Rule = Callable[[Tensor, Tensor, Tensor], Tensor]


class Gaussian(NamedTuple):
    """A Gaussian over standardised values, for each member along the first axis."""

    mean: Tensor
    log_variance: Tensor


class Prediction(NamedTuple):
    next_observation: Tensor
    reward: Tensor
    terminated: Tensor
    disagreement: Tensor
    """The elites' variance about their mean, in standardised units, averaged over the channels."""


class Dynamics(Network):
    """Observation and action in; next observation, reward and termination out.

    A second network reads reward and termination off the whole step, next observation included: they are
    mostly simple functions of it, and stay consistent with the one that was drawn.

    members: Networks, each fitted to its own bootstrap sample.
    elites: How many of them, the best on held-out data, make predictions.
    probabilistic: Predict a variance too, and sample with it.
    target: Predict the observation's change, or the next observation itself.
    outcome_hidden: Hidden layers of the network for reward and termination.
    reward: A `_target_` function of (observation, action, next_observation), as flat batched tensors, to
        use in place of the learned reward.
    termination: The same for termination; it returns booleans.
    """

    config_key = "model.dynamics"

    def __init__(
        self,
        spec: Spec,
        *,
        members: Members = 1,
        elites: Members = 1,
        probabilistic: bool = False,
        target: Literal["delta", "next"] = "delta",
        outcome_hidden: Hidden = (128, 64),
        reward: Rule | None = None,
        termination: Rule | None = None,
        **network: Any,
    ) -> None:
        if elites > members:
            raise UserError(f"model.dynamics.elites={elites}: at most model.dynamics.members={members}.")
        size = spec.observation_size
        inputs = size + (spec.choices or spec.action_size)
        super().__init__(inputs, 2 * size if probabilistic else size, members, **network)
        network["hidden"] = outcome_hidden
        self.outcomes = Network(inputs + size, 3 if probabilistic else 2, members, **network)
        self.spec, self.members, self.probabilistic = spec, members, probabilistic
        self.delta = target == "delta"
        self.reward_rule, self.termination_rule = reward, termination
        self.inputs, self.targets, self.rewards = Normalizer(inputs), Normalizer(size), Normalizer(1)
        self.elites = nn.Buffer(torch.arange(elites))
        self.low = nn.Buffer(torch.tensor(spec.observation_low), persistent=False)
        self.high = nn.Buffer(torch.tensor(spec.observation_high), persistent=False)
        whole = torch.zeros(size, dtype=torch.bool)
        whole[list(spec.whole)] = True
        self.whole = nn.Buffer(whole, persistent=False)
        self.binary = nn.Buffer(torch.ones(size, dtype=torch.bool))
        """Channels that have only ever been 0 or 1, such as foot contacts inside a Box."""
        self.can_terminate = nn.Buffer(torch.zeros((), dtype=torch.bool))

    def update_statistics(
        self,
        observation: Tensor,
        action: Tensor,
        reward: Tensor,
        next_observation: Tensor,
        terminated: Tensor,
    ) -> None:
        """Take new real transitions into the statistics. A reward that is not known is NaN."""
        self.inputs.update(self._joined(observation, action))
        self.targets.update(next_observation - self._origin(observation))
        self.rewards.update(reward[~reward.isnan(), None])
        if not self.rewards.count:
            self.rewards.std.zero_()  # So that it predicts 0, and not an untrained network's noise.
        self.binary.logical_and_(((next_observation == 0) | (next_observation == 1)).all(0))
        self.can_terminate.logical_or_(terminated.any())

    def forward(self, observation: Tensor, action: Tensor) -> Gaussian:
        """About `target`. Rows are shared by the members, or shaped (members, batch, ...)."""
        return self._gaussian(self.mlp(self.inputs(self._joined(observation, action))))

    def target(self, observation: Tensor, next_observation: Tensor) -> Tensor:
        return self.targets(next_observation - self._origin(observation))

    def outcome(
        self, observation: Tensor, action: Tensor, next_observation: Tensor
    ) -> tuple[Gaussian, Tensor]:
        """The Gaussian over the standardised reward, and the logit of termination."""
        step = [self.inputs(self._joined(observation, action)), self.target(observation, next_observation)]
        outputs = self.outcomes.mlp(torch.cat(step, -1))
        return self._gaussian(outputs[..., :-1]), outputs[..., -1]

    def predict(self, observation: Tensor, action: Tensor, noise: Noise | None = None) -> Prediction:
        """A valid next step drawn from a random elite for each row; without `noise`, the elites' mean."""
        means, log_variances = (part[self.elites] for part in self(observation, action))
        disagreement = (means - means.mean(0)).square().mean((0, 2))
        if noise is None:
            next_observation = self._restored(observation, means.mean(0))
        else:
            count = len(self.elites)
            chosen = one_hot((noise.uniform((len(action), 1)) * count).floor(), count).T[..., None]
            drawn = mean = (chosen * means).sum(0)
            if self.probabilistic:
                drawn = mean + (0.5 * (chosen * log_variances).sum(0)).exp() * noise.normal(mean.shape)
            next_observation = self._discrete(
                self._restored(observation, drawn), self._restored(observation, mean), noise
            )
        reward, chance = self.score(observation, action, next_observation)
        terminated = chance > (0.5 if noise is None else noise.uniform(chance.shape))
        return Prediction(next_observation, reward, terminated, disagreement)

    def score(self, observation: Tensor, action: Tensor, next_observation: Tensor) -> tuple[Tensor, Tensor]:
        """A step's reward, and the chance that it terminates."""
        gaussian, logits = self.outcome(observation, action, next_observation)
        reward = self.rewards.restore(gaussian.mean[self.elites].mean(0).clamp(-CLIP, CLIP))[:, 0]
        chance = self.can_terminate * logits[self.elites].sigmoid().mean(0)
        if self.reward_rule:
            reward = self.reward_rule(observation, action, next_observation).reshape(reward.shape).float()
        if self.termination_rule:
            chance = self.termination_rule(observation, action, next_observation).reshape(reward.shape).bool()
        return reward, chance.float()

    def shifted(self, observation: Tensor, deviations: Tensor) -> Tensor:
        """Valid observations, their continuous channels moved by so many standard deviations."""
        moved = observation + deviations * self.inputs.std[: self.spec.observation_size]
        return torch.where(self.binary | self.whole, observation, moved.clamp(self.low, self.high))

    def _gaussian(self, outputs: Tensor) -> Gaussian:
        if not self.probabilistic:
            return Gaussian(outputs, torch.zeros_like(outputs))
        mean, raw = outputs.chunk(2, -1)
        capped = MAX_LOG_VARIANCE - functional.softplus(MAX_LOG_VARIANCE - raw)
        return Gaussian(mean, MIN_LOG_VARIANCE + functional.softplus(capped - MIN_LOG_VARIANCE))

    def _restored(self, observation: Tensor, standardised: Tensor) -> Tensor:
        next_observation = self._origin(observation) + self.targets.restore(standardised.clamp(-CLIP, CLIP))
        return next_observation.clamp(self.low, self.high)

    def _discrete(self, drawn: Tensor, expected: Tensor, noise: Noise) -> Tensor:
        """The expected value of a 0-or-1 channel is its probability, so those are drawn from `expected`."""
        uniform = noise.uniform(drawn.shape)
        chance = ((expected - CERTAINTY_MARGIN) / (1 - 2 * CERTAINTY_MARGIN)).clamp(0, 1)
        valid = torch.where(
            self.binary, (uniform < chance).float(), torch.where(self.whole, drawn.round(), drawn)
        )
        for start, stop in self.spec.one_hot:
            weights = chance[:, start:stop] + 1e-3 * expected[:, start:stop] + 1e-9
            ends = weights.cumsum(-1)
            index = (ends[:, :-1] <= uniform[:, start, None] * ends[:, -1:]).sum(-1, keepdim=True)
            valid = torch.cat([valid[:, :start], one_hot(index, stop - start), valid[:, stop:]], -1)
        return valid

    def _joined(self, observation: Tensor, action: Tensor) -> Tensor:
        return torch.cat(
            [observation, one_hot(action, self.spec.choices) if self.spec.choices else action], -1
        )

    def _origin(self, observation: Tensor) -> Tensor | float:
        return observation if self.delta else 0.0
