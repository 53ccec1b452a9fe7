"""Distributions over actions.

A draw is first a *latent*, which `action` then squashes or clips. Log-probabilities take the latent, so
they stay right where tanh saturates and the action alone no longer tells where it came from.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from rl_lab.core.seeding import Noise

IMPOSSIBLE = -1e9
"""A logit. Minus infinity would make the entropy NaN."""
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


class Distribution(ABC):
    @property
    @abstractmethod
    def mode(self) -> Tensor:
        """The action of the deterministic policy."""

    @abstractmethod
    def draw(self, noise: Noise) -> Tensor:
        """A latent; differentiable when continuous."""

    @abstractmethod
    def log_prob(self, latent: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self, noise: Noise) -> Tensor:
        """Exact where there is a closed form, otherwise an unbiased estimate."""

    def action(self, latent: Tensor) -> Tensor:
        return latent

    def sample(self, noise: Noise) -> tuple[Tensor, Tensor]:
        """An action and its log-probability."""
        latent = self.draw(noise)
        return self.action(latent), self.log_prob(latent)


@dataclass
class Point(Distribution):
    value: Tensor

    @property
    def mode(self) -> Tensor:
        return self.value

    def draw(self, noise: Noise) -> Tensor:
        return self.value

    def log_prob(self, latent: Tensor) -> Tensor:
        return torch.zeros_like(latent[..., 0])

    def entropy(self, noise: Noise) -> Tensor:
        return torch.zeros_like(self.value[..., 0])


@dataclass
class Normal(Distribution):
    """A diagonal Gaussian whose actions are clipped to the bounds."""

    mean: Tensor
    std: Tensor
    low: Tensor
    high: Tensor

    @property
    def mode(self) -> Tensor:
        return self.action(self.mean)

    def draw(self, noise: Noise) -> Tensor:
        return self.mean + self.std * noise.normal(self.mean.shape)

    def action(self, latent: Tensor) -> Tensor:
        return latent.clamp(self.low, self.high)

    def log_prob(self, latent: Tensor) -> Tensor:
        return (-0.5 * ((latent - self.mean) / self.std).square() - self.std.log() - _LOG_ROOT_2PI).sum(-1)

    def entropy(self, noise: Noise) -> Tensor:
        return (self.std.log() + 0.5 + _LOG_ROOT_2PI).expand_as(self.mean).sum(-1)


class TanhNormal(Normal):
    """A diagonal Gaussian squashed into (-1, 1)."""

    def action(self, latent: Tensor) -> Tensor:
        return torch.tanh(latent)

    def log_prob(self, latent: Tensor) -> Tensor:
        return super().log_prob(latent) - _log_tanh_slope(latent)

    def entropy(self, noise: Noise) -> Tensor:
        return super().entropy(noise) + _log_tanh_slope(self.draw(noise))


def _log_tanh_slope(latent: Tensor) -> Tensor:
    return (2 * (math.log(2) - latent - functional.softplus(-2 * latent))).sum(-1)


@dataclass
class Categorical(Distribution):
    """Actions are indices, as floats in a column of their own."""

    logits: Tensor

    @property
    def mode(self) -> Tensor:
        return self.logits.argmax(-1, keepdim=True).float()

    def draw(self, noise: Noise) -> Tensor:
        gumbel = -(-noise.uniform(self.logits.shape).clamp(min=1e-20).log()).log()
        return (self.logits + gumbel).argmax(-1, keepdim=True).float()

    def log_prob(self, latent: Tensor) -> Tensor:
        return (self.logits.log_softmax(-1) * one_hot(latent, self.logits.shape[-1])).sum(-1)

    def entropy(self, noise: Noise) -> Tensor:
        log_probs = self.logits.log_softmax(-1)
        return -(log_probs.exp() * log_probs).sum(-1)


@dataclass
class MultiCategorical(Distribution):
    """Independent choices, a column each. `logits` has a row for each, padded with `IMPOSSIBLE`."""

    logits: Tensor

    @property
    def mode(self) -> Tensor:
        return Categorical(self.logits).mode[..., 0]

    def draw(self, noise: Noise) -> Tensor:
        return Categorical(self.logits).draw(noise)[..., 0]

    def log_prob(self, latent: Tensor) -> Tensor:
        return Categorical(self.logits).log_prob(latent[..., None]).sum(-1)

    def entropy(self, noise: Noise) -> Tensor:
        return Categorical(self.logits).entropy(noise).sum(-1)


def one_hot(index: Tensor, choices: int) -> Tensor:
    """A column of indices as rows with a single 1."""
    return (index == torch.arange(choices, device=index.device)).float()
