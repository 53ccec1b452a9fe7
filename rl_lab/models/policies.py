"""Policies: an observation, or a batch of them, in; a distribution over actions out."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_lab.core.errors import UserError
from rl_lab.core.optim import scalar
from rl_lab.core.settings import Positive
from rl_lab.core.specs import Spec
from rl_lab.models.distributions import (
    IMPOSSIBLE,
    Categorical,
    Distribution,
    MultiCategorical,
    Normal,
    Point,
    TanhNormal,
)
from rl_lab.models.encoders import AnyEncoder
from rl_lab.models.mlp import Network

STD_FLOOR = 0.01


class Policy(Network):
    """The base of policies. A subclass turns the network's `outputs` numbers into a distribution."""

    config_key = "model.policy"

    def __init__(self, encoder: AnyEncoder, outputs: int, **network: Any) -> None:
        super().__init__(encoder.policy_size, outputs, None, 0.01, **network)
        self.encoder = encoder

    def outputs(self, observation: Tensor) -> Tensor:
        return self.mlp(self.encoder.for_policy(observation))

    def forward(self, observation: Tensor) -> Distribution:
        raise NotImplementedError


class DeterministicPolicy(Policy):
    """One action for each observation, squashed by tanh."""

    def __init__(self, spec: Spec, encoder: AnyEncoder, **network: Any) -> None:
        _require_continuous(spec, "deterministic", bounded=True)
        super().__init__(encoder, spec.action_size, **network)

    def forward(self, observation: Tensor) -> Distribution:
        return Point(torch.tanh(self.outputs(observation)))


class GaussianPolicy(Policy):
    """A Gaussian, clipped to the action bounds where there are any.

    std: `state`: an output of the network; `learned`: one parameter a dimension, starting at 0 (both pass
        through softplus, plus 0.01); `fixed`: `fixed_std`.
    fixed_std: The standard deviation under `std=fixed`, for actions scaled to [-1, 1].
    """

    distribution: type[Normal] = Normal

    def __init__(
        self,
        spec: Spec,
        encoder: AnyEncoder,
        *,
        std: Literal["state", "learned", "fixed"] = "state",
        fixed_std: Positive | None = None,
        **network: Any,
    ) -> None:
        squashed = self.distribution is TanhNormal
        _require_continuous(spec, "tanh" if squashed else "gaussian", bounded=squashed)
        if (std == "fixed") != (fixed_std is not None):
            raise UserError(
                f"model.policy.std={std} contradicts model.policy.fixed_std={fixed_std or 'null'}. "
                "Set std=fixed together with a fixed_std, or neither."
            )
        super().__init__(encoder, spec.action_size * (2 if std == "state" else 1), **network)
        self.fixed_std = None if fixed_std is None else scalar(fixed_std)
        self.raw_std = nn.Parameter(torch.zeros(spec.action_size)) if std == "learned" else None
        self.low = nn.Buffer(torch.tensor(spec.action_low), persistent=False)
        self.high = nn.Buffer(torch.tensor(spec.action_high), persistent=False)

    def forward(self, observation: Tensor) -> Distribution:
        mean = self.outputs(observation)
        if self.fixed_std is not None:
            return self.distribution(mean, self.fixed_std, self.low, self.high)
        mean, raw_std = mean.chunk(2, -1) if self.raw_std is None else (mean, self.raw_std)
        return self.distribution(mean, functional.softplus(raw_std) + STD_FLOOR, self.low, self.high)


class TanhPolicy(GaussianPolicy):
    """A Gaussian squashed into the action bounds by tanh."""

    distribution = TanhNormal


class CategoricalPolicy(Policy):
    """A softmax over discrete actions; for MultiDiscrete and MultiBinary ones, over each entry's values."""

    def __init__(self, spec: Spec, encoder: AnyEncoder, **network: Any) -> None:
        self.several = bool(spec.categories) and not spec.choices
        if not self.several:
            _require_discrete(spec, "categorical")
        super().__init__(encoder, spec.choices or sum(spec.categories), **network)
        if self.several:
            possible = torch.arange(max(spec.categories)) < torch.tensor(spec.categories)[:, None]
            self.possible = nn.Buffer(possible, persistent=False)
            self.columns = nn.Buffer(possible.flatten().cumsum(0) - 1, persistent=False)

    def forward(self, observation: Tensor) -> Distribution:
        outputs = self.outputs(observation)
        if not self.several:
            return Categorical(outputs)
        padded = outputs.index_select(-1, self.columns).unflatten(-1, self.possible.shape)
        return MultiCategorical(torch.where(self.possible, padded, IMPOSSIBLE))


class GreedyPolicy(Policy):
    """Estimates the value of each discrete action, and takes the best.

    dueling: Estimate the state's value and each action's advantage apart.
    """

    def __init__(self, spec: Spec, encoder: AnyEncoder, *, dueling: bool = True, **network: Any) -> None:
        _require_discrete(spec, "greedy")
        super().__init__(encoder, spec.choices + 1 if dueling else spec.choices, **network)
        self.dueling = dueling

    def values(self, observation: Tensor) -> Tensor:
        outputs = self.outputs(observation)
        if not self.dueling:
            return outputs
        value, advantages = outputs[..., :1], outputs[..., 1:]
        return value + advantages - advantages.mean(-1, keepdim=True)

    def forward(self, observation: Tensor) -> Distribution:
        return Point(Categorical(self.values(observation)).mode)


class ActionKindPolicy(GaussianPolicy):
    """`categorical` where actions are discrete, `gaussian` where they are continuous."""

    def __new__(cls, spec: Spec | None = None, encoder: Any = None, **settings: Any) -> Any:
        if spec is None or not (spec.choices or spec.categories):  # Copying passes no arguments.
            return super().__new__(cls)
        network = {name: value for name, value in settings.items() if name not in ("std", "fixed_std")}
        return CategoricalPolicy(spec, encoder, **network)


def _require_continuous(spec: Spec, name: str, bounded: bool) -> None:
    _refuse_several_choices(spec, name)
    if spec.choices:
        raise UserError(
            f"model/policy={name} gives continuous actions, but this env has {spec.choices} discrete ones. "
            "Use algorithm=dqn, algorithm=ppo, or algorithm=dyna algorithm/learner=dqn; "
            "or with algorithm=bc, model/policy=categorical."
        )
    if bounded and not spec.bounded:
        raise UserError(
            f"model/policy={name} needs bounded actions, and this env's are unbounded or in effect so. "
            "Set env.action.bounds=[LOW,HIGH], or use model/policy=gaussian, which passes them unscaled."
        )


def _refuse_several_choices(spec: Spec, name: str) -> None:
    if spec.categories and not spec.choices:
        raise UserError(
            f"model/policy={name} cannot give this env's MultiDiscrete, MultiBinary or nested discrete "
            "actions. Use algorithm=ppo, with its own policy; or with algorithm=bc, model/policy=categorical."
        )


def _require_discrete(spec: Spec, name: str) -> None:
    _refuse_several_choices(spec, name)
    if not spec.choices:
        raise UserError(
            f"model/policy={name} picks among discrete actions, but this env's are continuous. "
            "Use algorithm=sac, td3, ddpg, dyna or ppo, each with its own policy."
        )
