"""How an off-policy agent acts while it trains. Noise is in units of half the action range."""

import copy
import dataclasses
from typing import Annotated, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from rl_lab.agents.base import Parts
from rl_lab.core.errors import UserError
from rl_lab.core.schedules import Schedule, value_at
from rl_lab.core.seeding import stream
from rl_lab.core.settings import Fraction, Positive
from rl_lab.core.specs import Transition
from rl_lab.core.state import Stateful
from rl_lab.models.distributions import Normal


class Exploration(Stateful):
    """Samples from the policy, and adds nothing."""

    saved: ClassVar[tuple[str, ...]] = ("rng", "noise")

    def __init__(self, parts: Parts) -> None:
        self.spec = parts.spec
        self.device = parts.compiler.device
        self.rng = stream(parts.seed, "exploration")
        self.noise = parts.noise("acting")
        self.actor = parts.actor
        self._sample = parts.for_acting(self._draw, self.actor, self.noise)

    @torch.no_grad()
    def _draw(self, observation: Tensor) -> Tensor:
        return self.actor.act(observation, None, self.noise)[0]

    def act(self, observation: np.ndarray, step: int) -> np.ndarray:
        return self._sample(torch.as_tensor(observation, device=self.device)).cpu().numpy()

    def observe(self, transition: Transition) -> None:
        pass

    def _clipped(self, action: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(action, self.spec.action_low), self.spec.action_high, dtype=np.float32)


class CorrelatedSampling(Exploration):
    """Samples from a Gaussian or tanh policy with noise that is correlated in time.

    correlation: Between one step's noise and the next. Each action alone keeps its distribution.
    """

    saved = ("drift",)

    def __init__(self, parts: Parts, *, correlation: Fraction = 0.7) -> None:
        super().__init__(parts)
        if not isinstance(self.actor(torch.zeros(1, self.spec.observation_size, device=self.device)), Normal):
            raise UserError(
                "algorithm/exploration=correlated needs model/policy=tanh or gaussian. "
                "For another policy use algorithm/exploration=policy, ou or epsilon."
            )
        self.correlation = correlation
        self.drift = self.rng.standard_normal((parts.num_envs, parts.spec.action_size))
        self._shifted = parts.for_acting(self._shift, self.actor)

    @torch.no_grad()
    def _shift(self, observation: Tensor, drift: Tensor) -> Tensor:
        distribution = self.actor(observation)
        return distribution.action(distribution.mean + distribution.std * drift)

    def act(self, observation: np.ndarray, step: int) -> np.ndarray:
        fresh = (1 - self.correlation**2) ** 0.5 * self.rng.standard_normal(self.drift.shape)
        self.drift = self.correlation * self.drift + fresh
        inputs = (
            torch.as_tensor(x, device=self.device) for x in (observation, self.drift.astype(np.float32))
        )
        return self._shifted(*inputs).cpu().numpy()


class GaussianNoise(Exploration):
    """Independent noise on each action.

    std: Its standard deviation; a number or a ramp.
    """

    def __init__(self, parts: Parts, *, std: Schedule = 0.1) -> None:
        _require_continuous(parts, "gaussian")
        super().__init__(parts)
        self.std = std

    def act(self, observation: np.ndarray, step: int) -> np.ndarray:
        action = super().act(observation, step)
        return self._clipped(action + value_at(self.std, step) * self.rng.standard_normal(action.shape))


class OrnsteinUhlenbeck(Exploration):
    """Noise that is correlated in time: x <- (1 - theta) x + sigma N(0, 1), from 0 in each episode.

    theta: The pull towards 0.
    sigma: The size of each step.
    scale: Multiplies x before it is added to the action; a number or a ramp.
    """

    saved = ("drift",)

    def __init__(
        self, parts: Parts, *, theta: Fraction = 0.15, sigma: Positive = 0.2, scale: Schedule = 1.0
    ) -> None:
        _require_continuous(parts, "ou")
        super().__init__(parts)
        self.theta, self.sigma, self.scale = theta, sigma, scale
        self.drift = np.zeros((parts.num_envs, parts.spec.action_size))

    def act(self, observation: np.ndarray, step: int) -> np.ndarray:
        self.drift += self.sigma * self.rng.standard_normal(self.drift.shape) - self.theta * self.drift
        return self._clipped(super().act(observation, step) + value_at(self.scale, step) * self.drift)

    def observe(self, transition: Transition) -> None:
        self.drift[transition.terminated | transition.truncated] = 0


class ParameterNoise(Exploration):
    """Acts with a copy of the policy whose weights are perturbed anew each episode (Plappert et al., 2018).

    distance: The root-mean-square change of the action to steer the noise to; a number or a ramp.
    initial_std: The first standard deviation of the weight noise.
    adaptation: The factor by which that grows or shrinks after each episode.
    layer_norm: Switches on the policy's layer norm, which makes one noise scale fit every layer.
    """

    saved = ("std", "actor", "recent", "stale")

    def __init__(
        self,
        parts: Parts,
        *,
        distance: Schedule = 0.2,
        initial_std: Positive = 0.05,
        adaptation: Annotated[float, Field(ge=1)] = 1.05,
        layer_norm: Literal[True] = True,
    ) -> None:
        _require_continuous(parts, "parameter")
        super().__init__(dataclasses.replace(parts, actor=copy.deepcopy(parts.actor)))
        self.clean = parts.actor
        self.distance, self.std, self.adaptation = distance, initial_std, adaptation
        self.recent: list[np.ndarray] = []
        self.stale = True

    def act(self, observation: np.ndarray, step: int) -> np.ndarray:
        self.recent = [*self.recent[-63:], observation[0]]
        if self.stale:
            self._perturb(step)
        return super().act(observation, step)

    def observe(self, transition: Transition) -> None:
        self.stale |= bool(transition.terminated[0] or transition.truncated[0])

    @torch.no_grad()
    def _perturb(self, step: int) -> None:
        self.actor.load_state_dict(self.clean.state_dict())
        for name, parameter in self.actor.named_parameters():
            if name.endswith(("weight", "bias")):  # Layer norm's own parameters are spared.
                parameter.add_(self.std * self.noise.normal(parameter.shape))
        recent = torch.as_tensor(np.stack(self.recent), device=self.device)
        distance = (self.actor(recent).mode - self.clean(recent).mode).square().mean().sqrt()
        self.std *= self.adaptation if distance <= value_at(self.distance, step) else 1 / self.adaptation
        self.stale = False


class EpsilonGreedy(Exploration):
    """Now and then, a random action.

    epsilon: Its probability; a number or a ramp.
    """

    def __init__(self, parts: Parts, *, epsilon: Schedule = 0.05) -> None:
        super().__init__(parts)
        if max(value_at(epsilon, 0), value_at(epsilon, 2**62)) > 1:
            raise UserError(f"algorithm.exploration.epsilon={epsilon}: a probability is at most 1.")
        self.epsilon = epsilon

    def act(self, observation: np.ndarray, step: int) -> np.ndarray:
        action = super().act(observation, step)
        random = self.rng.random(len(action)) < value_at(self.epsilon, step)
        if random.any():
            action[random] = self.spec.random_actions(int(random.sum()), self.rng)
        return action


def _require_continuous(parts: Parts, name: str) -> None:
    if parts.spec.choices:
        raise UserError(
            f"algorithm/exploration={name} needs continuous actions. Use algorithm/exploration=epsilon."
        )
