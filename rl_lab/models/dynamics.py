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
from rl_lab.models.mlp import Network

MIN_LOG_VARIANCE, MAX_LOG_VARIANCE = -10.0, 0.5
SURE = 0.03
"""A predicted probability this near to 0 or 1 is taken for certainty, blurred by regression error."""
Rule = Callable[[Tensor, Tensor, Tensor], Tensor]


class Output(NamedTuple):
    """Every member's belief, along the first axis. The last column of a target is the reward."""

    mean: Tensor
    log_variance: Tensor
    ending_logit: Tensor


class Prediction(NamedTuple):
    next_observation: Tensor
    reward: Tensor
    terminated: Tensor
    disagreement: Tensor
    """The elites' variance about their mean, in standardised units, averaged over the targets."""


class Dynamics(Network):
    """Observation and action in; next observation, reward and termination out.

    members: Networks, each fitted to its own bootstrap sample.
    elites: How many of them, the best on held-out data, make predictions.
    probabilistic: Predict a variance too, and sample with it.
    target: Predict the observation's change, or the next observation itself.
    reward: A `_target_` function of (observation, action, next_observation), as flat batched tensors, to
        use in place of the learned reward.
    termination: The same for termination; it returns booleans.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        members: Members = 1,
        elites: Members = 1,
        probabilistic: bool = False,
        target: Literal["delta", "next"] = "delta",
        reward: Rule | None = None,
        termination: Rule | None = None,
        **network: Any,
    ) -> None:
        if elites > members:
            raise UserError(
                f"model.dynamics.elites={elites}: at most model.dynamics.members, which is {members}."
            )
        size = spec.observation_size
        inputs = size + (spec.choices or spec.action_size)
        super().__init__(inputs, (size + 1) * (1 + probabilistic) + 1, members, **network)
        self.spec, self.members, self.probabilistic, self.delta = (
            spec,
            members,
            probabilistic,
            target == "delta",
        )
        self.reward_rule, self.termination_rule = reward, termination
        self.inputs = Normalizer(inputs)
        self.targets = Normalizer(size + 1)
        self.elites = nn.Buffer(torch.arange(elites))
        self.low = nn.Buffer(torch.tensor(spec.observation_low), persistent=False)
        self.high = nn.Buffer(torch.tensor(spec.observation_high), persistent=False)
        whole = torch.zeros(size, dtype=torch.bool)
        whole[list(spec.whole)] = True
        self.whole = nn.Buffer(whole, persistent=False)
        self.binary = nn.Buffer(torch.ones(size, dtype=torch.bool))
        """Channels that have only ever been 0 or 1, such as foot contacts inside a Box."""
        self.can_end = nn.Buffer(torch.zeros((), dtype=torch.bool))

    def note(
        self, observation: Tensor, action: Tensor, reward: Tensor, following: Tensor, ended: Tensor
    ) -> None:
        """Take new real transitions into the statistics."""
        self.inputs.update(self._joined(observation, action))
        self.targets.update(self._raw_targets(observation, reward, following))
        self.binary.logical_and_(((following == 0) | (following == 1)).all(0))
        self.can_end.logical_or_(ended.any())

    def forward(self, observation: Tensor, action: Tensor) -> Output:
        """Rows are shared by the members, or shaped (members, batch, ...) for each to get its own."""
        outputs = self.mlp(self.inputs(self._joined(observation, action)))
        size = self.spec.observation_size + 1
        mean = outputs[..., :size]
        if not self.probabilistic:
            return Output(mean, torch.zeros_like(mean), outputs[..., -1])
        log_variance = MAX_LOG_VARIANCE - functional.softplus(MAX_LOG_VARIANCE - outputs[..., size:-1])
        log_variance = MIN_LOG_VARIANCE + functional.softplus(log_variance - MIN_LOG_VARIANCE)
        return Output(mean, log_variance, outputs[..., -1])

    def target(self, observation: Tensor, reward: Tensor, following: Tensor) -> Tensor:
        """What `Output.mean` should be."""
        return self.targets(self._raw_targets(observation, reward, following))

    def predict(self, observation: Tensor, action: Tensor, noise: Noise | None = None) -> Prediction:
        """A valid next step drawn from a random elite for each row; without `noise`, the elites' mean."""
        means, log_variances, logits = (belief[self.elites] for belief in self(observation, action))
        mean, logit, spread = means.mean(0), logits.mean(0), torch.zeros_like(means[0])
        disagreement = (means - mean).square().mean((0, 2))
        if noise is not None:
            count = len(self.elites)
            chosen = one_hot((noise.uniform((len(mean), 1)) * count).floor().clamp(max=count - 1), count).T
            mean, logit = (chosen[..., None] * means).sum(0), (chosen * logits).sum(0)
            if self.probabilistic:
                spread = (0.5 * (chosen[..., None] * log_variances).sum(0)).exp() * noise.normal(mean.shape)
        origin = observation if self.delta else 0
        expected, drawn = (self.targets.restore(value.clamp(-CLIP, CLIP)) for value in (mean, mean + spread))
        following = origin + drawn[:, :-1]
        if noise is not None:
            following = self._discrete(following, origin + expected[:, :-1], noise)
        following = following.clamp(self.low, self.high)
        # Noise on the reward would add nothing but variance to a critic's targets.
        reward = self.reward_rule(observation, action, following) if self.reward_rule else expected[:, -1]
        if self.termination_rule:
            terminated = self.termination_rule(observation, action, following).bool()
        else:
            terminated = self.can_end & (
                logit.sigmoid() > (0.5 if noise is None else noise.uniform(logit.shape))
            )
        return Prediction(following, reward, terminated, disagreement)

    def _discrete(self, drawn: Tensor, expected: Tensor, noise: Noise) -> Tensor:
        """The expected value of a 0-or-1 channel is its probability, so those are drawn from `expected`."""
        uniform = noise.uniform(drawn.shape)
        chance = ((expected - SURE) / (1 - 2 * SURE)).clamp(0, 1)
        valid = torch.where(
            self.binary, (uniform < chance).float(), torch.where(self.whole, drawn.round(), drawn)
        )
        for start, stop in self.spec.one_hot:
            weights = chance[:, start:stop] + 1e-6 * expected[:, start:stop].softmax(-1)
            ends = weights.cumsum(-1)
            index = (ends[:, :-1] <= uniform[:, start, None] * ends[:, -1:]).sum(-1, keepdim=True)
            valid = torch.cat([valid[:, :start], one_hot(index, stop - start), valid[:, stop:]], -1)
        return valid

    def _joined(self, observation: Tensor, action: Tensor) -> Tensor:
        return torch.cat(
            [observation, one_hot(action, self.spec.choices) if self.spec.choices else action], -1
        )

    def _raw_targets(self, observation: Tensor, reward: Tensor, following: Tensor) -> Tensor:
        return torch.cat([following - observation if self.delta else following, reward[..., None]], -1)
