"""Fitting the dynamics to replay, at a cost that does not grow with the run."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rl_lab.core.compiler import Compiler
from rl_lab.core.optim import Adam
from rl_lab.core.settings import Count, NonNegative, Positive
from rl_lab.core.state import Stateful
from rl_lab.data.replay import Replay
from rl_lab.models.dynamics import Dynamics

HELD_OUT_EVERY = 11
"""Every eleventh step is never fitted. A prime, so that it keeps no rhythm with episodes or gaits."""
HELD_OUT_ROWS = 1024
ROUND = 50
"""Gradient steps between looks at the held-out error."""


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """How the dynamics are fitted.

    every: Real steps between fits.
    batch_size: Rows for each member in a gradient step.
    lr: Adam's step size.
    l2: Penalty on the squared weights.
    max_updates: The most gradient steps in one fit.
    patience: A fit stops after so many rounds of 50 steps in which the held-out error fell less than 1%.
    """

    every: Count = 250
    batch_size: Count = 128
    lr: Positive = 1e-3
    l2: NonNegative = 0.0
    max_updates: Count = 500
    patience: Count = 3


def held_out_slots(replay: Replay, count: int, rng: np.random.Generator) -> np.ndarray:
    """Drawn from a set of slots that is the same for the whole run."""
    rows = rng.integers(-(-len(replay) // replay.streams // HELD_OUT_EVERY), size=count) * HELD_OUT_EVERY
    return rows * replay.streams + rng.integers(replay.streams, size=count)


def training_slots(replay: Replay, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    stored = len(replay) // replay.streams
    rank = rng.integers(max(stored - -(-stored // HELD_OUT_EVERY), 1), size=shape)
    rows = np.minimum(rank + rank // (HELD_OUT_EVERY - 1) + 1, stored - 1)
    return rows * replay.streams + rng.integers(replay.streams, size=shape)


class Fitter(Stateful):
    saved = ("model", "optimizer", "rng", "noted")

    def __init__(
        self, model: Dynamics, settings: FitSettings, compiler: Compiler, rng: np.random.Generator
    ) -> None:
        self.model, self.settings, self.rng = model, settings, rng
        self.optimizer = Adam(model.named_parameters(), settings.lr, l2=settings.l2).to(compiler.device)
        self.noted = 0
        self._step = compiler.wrap(self.step, model, self.optimizer)

    def step(
        self, observation: Tensor, action: Tensor, reward: Tensor, following: Tensor, ended: Tensor
    ) -> Tensor:
        """One gradient step on the Gaussian likelihood.

        Each term is weighted by its standard deviation (Seitzer et al., 2022); unweighted, the fit gives up
        on whatever it predicts badly at first.
        """
        mean, log_variance, logit = self.model(observation, action)
        error = (mean - self.model.target(observation, reward, following)).square()
        likelihood = (error * (-log_variance).exp() + log_variance) * (0.5 * log_variance.detach()).exp()
        ending = functional.softplus(logit) - ended * logit
        loss = likelihood.mean((1, 2)).sum() + ending.mean(1).sum()
        self.optimizer.minimize(loss)
        return loss.detach()

    def fit(self, replay: Replay) -> dict[str, Tensor]:
        """Go on from the present weights until the held-out error stalls; each member keeps its best."""
        model, settings = self.model, self.settings
        model.note(*replay.steps(replay.newest(replay.added - self.noted)))
        self.noted = replay.added
        held_out = replay.steps(held_out_slots(replay, HELD_OUT_ROWS, self.rng))
        pool = min(len(replay), settings.max_updates * settings.batch_size)
        bootstraps = training_slots(replay, (model.members, pool), self.rng)
        members = np.arange(model.members)[:, None]
        best = [parameter.detach().clone() for parameter in model.parameters()]
        lowest = self._errors(*held_out)
        updates = stalled = 0
        while updates < settings.max_updates and stalled < settings.patience:
            count = min(ROUND, settings.max_updates - updates)
            picks = self.rng.integers(pool, size=(count, model.members, settings.batch_size))
            for batch in zip(*replay.steps(bootstraps[members, picks]), strict=True):
                loss = self._step(*batch)
            updates += count
            errors = self._errors(*held_out)
            better = errors < lowest
            stalled = 0 if torch.minimum(errors, lowest).sum() < 0.99 * lowest.sum() else stalled + 1
            lowest = torch.where(better, errors, lowest)
            for kept, parameter in zip(best, model.parameters(), strict=True):
                kept[better] = parameter.detach()[better]
        for kept, parameter in zip(best, model.parameters(), strict=True):
            parameter.detach().copy_(kept)
        model.elites.copy_(lowest.argsort()[: len(model.elites)])
        return {
            "loss": loss,
            "holdout_error": lowest[model.elites].mean(),
            "fit_updates": torch.tensor(updates),
        }

    @torch.no_grad()
    def _errors(
        self, observation: Tensor, action: Tensor, reward: Tensor, following: Tensor, ended: Tensor
    ) -> Tensor:
        """Each member's mean squared error in standardised units, termination counted as one more target."""
        mean, _, logit = self.model(observation, action)
        errors = (mean - self.model.target(observation, reward, following)).square()
        return torch.cat([errors, (logit.sigmoid() - ended).square()[..., None]], -1).mean((1, 2))
