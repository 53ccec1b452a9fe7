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
from rl_lab.models.mlp import Hidden, Linear, Network

MIN_LOG_VARIANCE, MAX_LOG_VARIANCE = -10.0, 0.5
CERTAINTY_MARGIN = 0.03
"""A predicted probability this near to 0 or 1 is taken for certainty, blurred by regression error."""
Rule = Callable[[Tensor, Tensor, Tensor], Tensor]


class Gaussian(NamedTuple):
    """A Gaussian over standardised values, for each member along the first axis."""

    mean: Tensor
    log_variance: Tensor


class Outcome(NamedTuple):
    """What a step earns and whether it terminates, for each member along the first axis."""

    running: Gaussian
    """Over the standardised reward, if the episode goes on."""
    ending: Tensor
    """What a termination adds to its mean."""
    logit: Tensor
    """Of termination."""

    def reward(self, terminated: Tensor) -> Gaussian:
        """`terminated` may also be a chance."""
        return self.running._replace(mean=self.running.mean + terminated[..., None] * self.ending)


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
    shortcut: Add a linear function of the inputs to the predicted mean. Much of a robot's step is linear, and
        then need not pass through the hidden layers, which may be narrower than the observation.
    ending_reward: Predict what a termination adds to the reward as an output of its own. Otherwise a penalty
        for falling blurs the rewards of the steps near a fall.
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
        shortcut: bool = False,
        ending_reward: bool = False,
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
        outcomes = 3 if probabilistic else 2
        self.outcomes = Network(
            inputs + size, outcomes + 1 if ending_reward else outcomes, members, **network
        )
        self.ending_reward = ending_reward
        self.shortcut = Linear(inputs, size, members, "orthogonal", gain=0.0) if shortcut else None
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
        inputs = self.inputs(self._joined(observation, action))
        mean, log_variance = self._gaussian(self.mlp(inputs))
        return Gaussian(mean + self.shortcut(inputs) if self.shortcut else mean, log_variance)

    def target(self, observation: Tensor, next_observation: Tensor) -> Tensor:
        return self.targets(next_observation - self._origin(observation))

    def outcome(self, observation: Tensor, action: Tensor, next_observation: Tensor) -> Outcome:
        step = [self.inputs(self._joined(observation, action)), self.target(observation, next_observation)]
        outputs = self.outcomes.mlp(torch.cat(step, -1))
        rewards, logit = outputs[..., :-1], outputs[..., -1]
        if self.ending_reward:
            return Outcome(self._gaussian(rewards[..., :-1]), rewards[..., -1:], logit)
        return Outcome(self._gaussian(rewards), torch.zeros_like(rewards[..., :1]), logit)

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
        step = (observation, action, next_observation)
        outcome = self.outcome(*step)
        chance = self._chance(outcome, step)
        terminated = chance > (0.5 if noise is None else noise.uniform(chance.shape))
        return Prediction(next_observation, self._reward(outcome, step, terminated), terminated, disagreement)

    def score(self, observation: Tensor, action: Tensor, next_observation: Tensor) -> tuple[Tensor, Tensor]:
        """A step's expected reward, and the chance that it terminates."""
        step = (observation, action, next_observation)
        outcome = self.outcome(*step)
        chance = self._chance(outcome, step)
        return self._reward(outcome, step, chance), chance

    def _chance(self, outcome: Outcome, step: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        if self.termination_rule:
            return self.termination_rule(*step).reshape(outcome.logit.shape[1:]).bool().float()
        return self.can_terminate * outcome.logit[self.elites].sigmoid().mean(0)

    def _reward(self, outcome: Outcome, step: tuple[Tensor, Tensor, Tensor], terminated: Tensor) -> Tensor:
        if self.reward_rule:
            return self.reward_rule(*step).reshape(terminated.shape).float()
        standardised = outcome.reward(terminated).mean[self.elites].mean(0)
        return self.rewards.restore(standardised.clamp(-CLIP, CLIP))[:, 0]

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
